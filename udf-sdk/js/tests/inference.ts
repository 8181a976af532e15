// Checked by tsc and never run: the types that are inferred, and the mistakes that are caught.

import {
  aggregate,
  array,
  bool,
  f64,
  flatMap,
  i64,
  listState,
  map,
  mapState,
  object,
  optional,
  process,
  reduce,
  text,
  valueState,
} from "wasmill";
import type { Harness } from "wasmill/testing";
import type { ProcessContext, Udf } from "wasmill";
import { harness } from "wasmill/testing";

const order = object({ id: i64, tags: array(text), note: optional(text) });

const route = flatMap(
  { input: order, output: order, outputs: { ids: i64 }, config: { loud: optional(bool, false) } },
  (value, out, { config, outputs }) => {
    value satisfies { id: bigint; tags: string[]; note: string | undefined };
    config satisfies { loud: boolean };
    out.emit({ id: 1, tags: [] });
    outputs.ids.emit(value.id);
    // @ts-expect-error a field is missing
    out.emit({ id: 1 });
    // @ts-expect-error the output takes an i64
    outputs.ids.emit("1");
    // @ts-expect-error there is no such output
    outputs.other.emit(1);
    // @ts-expect-error there is no such key
    config.quiet satisfies boolean;
  },
);
harness(route).send({ id: 1, tags: [] })[0].value.id satisfies bigint;

map(
  { input: text, output: text, config: { word: text }, open: ({ word }) => new Set([word]) },
  (value, { config }) => String(config.has(value)),
);

// @ts-expect-error a function cannot be async
flatMap({ input: text, output: text }, async () => {});
// @ts-expect-error a flatMap emits its output
flatMap({ input: text, output: text }, (value) => [value]);
// @ts-expect-error the result is of another type
map({ input: text, output: i64 }, (value) => value);
// @ts-expect-error an i64 arrives as a bigint
reduce({ type: i64 }, (total) => total + 1);

process(
  { input: text, output: i64, state: i64 },
  {
    // @ts-expect-error a key may have no state
    onRecord: (_value, out, { state }) => out.emit(state.value),
  },
);

const states = {
  last: valueState(order),
  times: listState(i64, { migrate: { 1: (old) => old.read(f64) } }),
  notes: mapState(i64, text),
};

const track = process(
  { input: order, output: text, states },
  {
    onRecord(value, _out, { state, states: { last, times, notes } }) {
      last.get() satisfies { id: bigint } | undefined;
      last.set({ id: 1, tags: [] });
      times.push(1, value.id);
      [...times, ...times.slice(-2)] satisfies bigint[];
      new Map(notes.set(1, "a").entries(0)) satisfies Map<bigint, string>;
      // @ts-expect-error the key may be missing
      notes.get(1) satisfies string;
      // @ts-expect-error the keys are integers
      notes.has("1");
      // @ts-expect-error the items are integers
      times.push("1");
      // @ts-expect-error a list is read with `at`
      times[0] satisfies bigint;
      // @ts-expect-error it has no plain state
      state.value = 1;
    },
    // @ts-expect-error there is no such state
    onTimer: (_timer, _out, { states }) => states.other.clear(),
  },
);
harness(track).states("a").notes.get(1) satisfies string | undefined;
harness(track).migrate(1, f64, 2, "times").toString(2) satisfies string;
harness(track).migrate(1, text, "", "notes").toUpperCase() satisfies string;
harness(track).migrate(1, order, { id: 1, tags: [] }, "last").id satisfies bigint;

aggregate(
  { input: text, output: i64, state: i64, states: { seen: mapState(text, bool) } },
  {
    create: () => 0n,
    add: (count, value, { states }) => count + BigInt(states.seen.set(value, true).size),
    merge(count, _other, { states, otherStates }) {
      for (const [key, value] of otherStates.seen) states.seen.set(key, value);
      // @ts-expect-error the other accumulator can only be read
      otherStates.seen.clear();
      return count;
    },
    // @ts-expect-error `result` can only read
    result: (_count, _out, { states }) => void states.seen.delete("a"),
  },
);

// @ts-expect-error a key cannot be a float
mapState(f64, text);
// @ts-expect-error the migration gives another type
listState(i64, { migrate: { 1: (old) => old.read(text) } });

// An annotation may leave out the named states.
const annotated: Udf<string, string, bigint> = process(
  { input: text, output: text, state: i64, states },
  { onRecord: (_value, _out, { state }: ProcessContext<bigint>) => void (state.value = 1n) },
);
harness(annotated) satisfies Harness<string, string, bigint>;
