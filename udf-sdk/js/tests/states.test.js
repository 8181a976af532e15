// Named states, as a user's unit test sees them.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  aggregate,
  bytes,
  f64,
  i64,
  json,
  listState,
  mapState,
  nullable,
  object,
  process,
  text,
  valueState,
} from "../src/index.js";
import { harness } from "../src/testing.js";
import { dice } from "./support.js";

const TEXT = { input: text, output: text };

const withStates = (states, onRecord = () => {}, options = {}) =>
  process({ ...TEXT, states, ...options }, { onRecord });

/** An empty state of this declaration. */
const open = (state) => harness(withStates({ state })).states().state;

test("a list does what an Array does", () => {
  const roll = dice(1);
  const index = () => [undefined, Infinity, -Infinity, 1.5, NaN][roll(30)] ?? roll(120) - 60;
  const list = open(listState(i64));
  let model = [];
  for (let step = 0; step < 1000; step++) {
    const items = Array.from({ length: roll(30) }, () => BigInt(roll(1000) - 500));
    list.push(...items);
    model.push(...items);
    const [start, end] = [index(), roll(2) ? index() : undefined];
    assert.deepEqual(
      [list.length, list.at(start), list.slice(start, end), [...list.entries()]],
      [model.length, model.at(start), model.slice(start, end), [...model.entries()]],
    );
    if (roll(3) > 0) continue;
    list.trim(start, end);
    model = model.slice(start, end);
  }
});

test("a map does what a Map does, in key order", () => {
  const roll = dice(2);
  const map = open(mapState(i64, text));
  const model = new Map();
  for (let step = 0; step < 1000; step++) {
    const key = BigInt(roll(80) - 40) * 100n;
    assert.deepEqual([map.has(key), map.get(key)], [model.has(key), model.get(key)]);
    if (roll(3) === 0) assert.equal(map.delete(key), model.delete(key));
    else for (const each of [map, model]) each.set(key, "é".repeat(step % 3));
    const sorted = [...model].sort(([a], [b]) => Number(a - b));
    assert.deepEqual([map.size, [...map]], [model.size, sorted]);
    assert.deepEqual(
      [...map.entries(key)],
      sorted.filter(([other]) => other >= key),
    );
  }
});

test("text and bytes as keys are in the order of their bytes", () => {
  const words = open(mapState(text, i64)).set("😀", 1).set("\uffff", 2).set("", 3).set("a", 4);
  assert.deepEqual([...words.keys()], ["", "a", "\uffff", "😀"]);
  assert.deepEqual([...words.values("b")], [2n, 1n]);
  const raw = open(mapState(bytes, f64)).set(Uint8Array.of(255), 1).set(Uint8Array.of(0, 1), 2);
  assert.deepEqual([...raw.keys()], [Uint8Array.of(0, 1), Uint8Array.of(255)]);
  assert.equal(raw.get(Uint8Array.of(255)), 1);
});

test("a loop sees the changes that are made during it", () => {
  const map = open(mapState(i64, text));
  for (const key of [1, 2, 3]) map.set(key, "old");
  const seen = [];
  map.forEach((value, key) => {
    seen.push(`${key} ${value}`);
    if (key === 1n) map.set(3, "new").set(4, "new").set(0, "behind").delete(2);
    map.delete(key);
  });
  assert.deepEqual([seen, [...map.keys()]], [["1 old", "3 new", "4 new"], [0n]]);

  const change = (list, shorten) => {
    const visited = [];
    list.push(1, 2, 3);
    list.forEach((item) => list.push(item * 10));
    for (const item of list) {
      visited.push(item);
      if (item === 2) shorten(list);
      if (item === 30) list.push(7);
    }
    return visited;
  };
  assert.deepEqual(
    change(open(listState(f64)), (list) => list.trim(1)),
    change([], (list) => list.shift()),
  );
});

test("a read goes on after an answer that the host cut short", () => {
  const items = Array.from({ length: 9 }, (_, digit) => String(digit).repeat(30_000));
  const list = open(listState(text));
  list.push(...items);
  assert.deepEqual([list.slice(1, 8), [...list]], [items.slice(1, 8), items]);
});

test("a value is a copy, and JSON's null is a value", () => {
  const state = open(valueState(json));
  state.set({ count: 1 });
  state.get().count++;
  assert.deepEqual(state.get(), { count: 1 });
  state.set(null);
  assert.equal(state.get(), null);
  state.clear();
  assert.equal(state.get(), undefined);
});

test("records and timers reach their key's states, and a failure is undone", () => {
  const batches = harness(
    process(
      { ...TEXT, states: { items: listState(text) } },
      {
        onRecord(item, _out, { states }) {
          states.items.push(item);
          if (item === "bad") throw new Error("asked to fail");
        },
        onTimer(_timer, out, { states }) {
          out.emit(states.items.slice().join(" "));
          states.items.clear();
        },
      },
    ),
  );
  const { items } = batches.states("a");
  items.push("given");
  batches.send("x", { key: "a" });
  batches.send("y", { key: "b" });
  assert.throws(() => batches.send("bad", { key: "a" }), /asked to fail/);
  const timer = { clock: "event", time: 1, tag: "" };
  assert.deepEqual(batches.fire(timer, { key: "a" }), [{ value: "given x" }]);
  assert.deepEqual([[...items], [...batches.states("b").items]], [[], ["y"]]);
});

function distinct(hooks) {
  return harness(
    aggregate(
      { ...TEXT, state: i64, states: { seen: mapState(text, i64) } },
      {
        create: () => 0n,
        add: (count, value, { states }) => (states.seen.set(value, 1), count + 1n),
        merge(count, other, { states, otherStates }) {
          for (const entry of otherStates.seen) states.seen.set(...entry);
          return count + other;
        },
        result: (count, out, { states }) => out.emit([count, ...states.seen.keys()].join(" ")),
        ...hooks,
      },
    ),
  );
}

test("`merge` reads the other's states, also where there is no accumulator yet", () => {
  const words = distinct();
  words.send("x", { key: "a" });
  words.send("y", { key: "b" });
  for (const otherKey of ["a", "b"]) words.merge(words.state(otherKey), { key: "c", otherKey });
  words.merge(5n, { key: "c" });
  assert.deepEqual(words.result({ key: "c" }), [{ value: "7 x y" }]);
});

test("`result` and the other accumulator can only be read", () => {
  const words = distinct({
    merge: (_count, _other, { otherStates }) => otherStates.seen.clear(),
    result: (_count, _out, { states }) => states.seen.delete("x"),
  });
  words.send("x");
  assert.throws(() => words.merge(1n), /`otherStates` can only be read/);
  assert.throws(() => words.result(), /`result` can only be read/);
  const early = distinct({ add: (_count, _value, { otherStates }) => otherStates.seen.size });
  assert.throws(() => early.send("x"), /only `merge` has `otherStates`/);
});

test("a state with no migration for a version is kept as it is", () => {
  const udf = withStates(
    {
      labels: mapState(i64, text, { migrate: { 1: (old) => `v1:${old.read(i64)}` } }),
      kept: valueState(i64),
    },
    undefined,
    { state: text, stateVersion: 3, migrate: { 2: (old) => `v2:${old.read(text)}` } },
  );
  const { states, migrates_from } = udf.describe("f");
  assert.deepEqual(migrates_from.toSorted(), [1, 2]);
  assert.deepEqual(states, [
    { name: "labels", kind: "map", key: "i64", type: "text", migrates: true },
    { name: "kept", kind: "value", type: "i64", migrates: false },
  ]);
  const opened = harness(udf);
  assert.equal(opened.migrate(1, i64, 7, "labels"), "v1:7");
  assert.equal(opened.migrate(2, text, "x", "labels"), "x");
  assert.equal(opened.migrate(1, text, "x"), "x");
  assert.equal(opened.migrate(2, text, "x"), "v2:x");
  assert.throws(() => opened.migrate(1, text, "x", "other"), /no state `other`/);
});

test("a mistake in a state's declaration is refused at once", () => {
  assert.throws(() => mapState(f64, text), /keys must be `text`, `bytes` or `i64`/);
  assert.throws(() => mapState(text), /as a map state's values, got undefined/);
  assert.throws(() => listState(nullable(text)), /cannot be `nullable`/);
  assert.throws(() => valueState(text, { migrates: {} }), /unknown option `migrates`/);
  assert.throws(() => withStates({ seen: text }), /`mapState` as `seen`/);
  assert.throws(() => withStates({}), /as `state`, got undefined/);
  const options = { migrate: { 1: String } };
  assert.throws(
    () => withStates({ last: valueState(text) }, undefined, options),
    /its own `migrate`/,
  );
});

test("a mistake in a state's use fails the record, and names the state", () => {
  const states = { items: listState(object({ id: i64 })), index: mapState(text, json) };
  for (const [use, message] of [
    [({ states }) => states.items.push({ id: "1" }), /state `items`: `id`: expected an integer/],
    [({ states }) => states.items.at("1"), /a number as a position/],
    [({ states }) => states.index.get(1), /a key of state `index`: expected a string/],
    [({ states }) => states.index.set("é".repeat(16385), 1), /32768 bytes, and has 32770/],
    [({ states }) => states.index.set("all", states.items), /cannot hold the state `items`/],
    [({ states }) => (states.items = []), /read only/],
    [({ state }) => (state.value = 1), /no `state`/],
  ]) {
    const udf = withStates(states, (_value, _out, context) => void use(context));
    assert.throws(() => harness(udf).send(""), message);
  }
});
