// The functions of an SDK with named states. `../../states.test.toml` tests them.

import { aggregate, array, i64, listState, mapState, process, text, valueState } from "wasmill";

/** @type {(entries: Iterable<[unknown, unknown]>) => string[]} */
const pairs = (entries) => Array.from(entries, ([key, value]) => `${key}=${value}`);

/** @type {(depth: number) => number} Overflows the stack, which is a trap. */
const recurse = (depth) => recurse(depth + 1) + 1;

/** Runs the command in each record on its key's states. */
export const store = process(
  {
    input: text,
    output: text,
    states: {
      last: valueState(text),
      items: listState(i64),
      index: mapState(text, i64),
      ranks: mapState(i64, text),
    },
  },
  {
    onRecord(command, out, { states: { last, items, index, ranks }, timers }) {
      const [verb, a, b] = command.split(" ");
      switch (verb) {
        case "set":
          return last.set(a);
        case "unset":
          return last.clear();
        case "get":
          return out.emit(last.get() ?? "none");
        case "push":
          return items.push(BigInt(a));
        case "fill":
          for (let item = 0; item < Number(a); item++) items.push(item);
          return;
        case "len":
          return out.emit(String(items.length));
        case "range":
          return out.emit(items.slice(Number(a), Number(b)).join(" "));
        case "trim":
          return items.trim(Number(a), Number(b));
        case "sum":
          return out.emit(String([...items].reduce((sum, item) => sum + item, 0n)));
        case "clear":
          return items.clear();
        case "put":
          return void index.set(a, BigInt(b));
        case "at":
          return out.emit(String(index.get(a) ?? "none"));
        case "del":
          return out.emit(String(index.delete(a)));
        case "size":
          return out.emit(String(index.size));
        case "entries":
          return out.emit(pairs(index).join(" "));
        case "rank":
          return void ranks.set(BigInt(a), b);
        case "ranks":
          return out.emit(pairs(ranks.entries(BigInt(a))).join(" "));
        case "flush":
          return timers.set("event", BigInt(a));
        case "spoil":
        case "crash":
          last.set("spoiled");
          items.push(-1);
          index.set("spoiled", -1);
          if (verb === "crash") recurse(0);
          throw new Error("asked to fail");
        default:
          throw new Error(`unknown command \`${verb}\``);
      }
    },
    onTimer(_timer, out, { states: { items } }) {
      out.emit(items.slice().join(" "));
      items.clear();
    },
  },
);

export const relabel = process(
  {
    input: text,
    output: text,
    stateVersion: 2,
    states: {
      labels: listState(text, { migrate: { 1: (old) => `v1:${old.read(text)}` } }),
      kept: valueState(i64),
    },
  },
  {
    onRecord(label, out, { states: { labels, kept } }) {
      labels.push(label);
      out.emit([kept.get() ?? "none", ...labels].join(" "));
    },
  },
);

/** Counts its records, and how often each value came. */
export const visitors = aggregate(
  { input: text, output: text, state: i64, states: { seen: mapState(text, i64) } },
  {
    create: () => 0n,
    add(count, visitor, { states: { seen } }) {
      seen.set(visitor, (seen.get(visitor) ?? 0n) + 1n);
      if (visitor === "fail") throw new Error("asked to fail");
      return count + 1n;
    },
    merge(count, other, { states: { seen }, otherStates }) {
      for (const [visitor, times] of otherStates.seen) {
        seen.set(visitor, (seen.get(visitor) ?? 0n) + times);
      }
      return count + other;
    },
    result: (count, out, { states }) => out.emit([count, ...pairs(states.seen)].join(" ")),
  },
);

/** Appends so many items to a plain state. A negative number appends one, and then fails. */
export const bulky = process(
  { input: text, output: i64, state: array(i64) },
  {
    onRecord(digits, out, { state }) {
      const count = Number(digits);
      const items = (state.value ??= []);
      for (let left = count < 0 ? 1 : count; left > 0; left--) items.push(BigInt(items.length));
      if (count < 0) throw new Error("asked to fail");
      out.emit(items.length);
    },
  },
);

export const is_new = process(
  { input: text, output: i64, state: i64 },
  {
    onRecord(_value, out, { state }) {
      out.emit(state.value === null ? 1 : 0);
      state.value = 1n;
    },
  },
);
