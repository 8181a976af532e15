// Every kind and hook, as a user's unit test sees them.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  aggregate,
  bool,
  filter,
  flatMap,
  i64,
  key,
  map,
  nullable,
  object,
  optional,
  process,
  reduce,
  text,
} from "../src/index.js";
import { harness } from "../src/testing.js";

const TEXT = { input: text, output: text };

test("an output sets, clears or inherits its key and time", () => {
  const route = flatMap({ ...TEXT, outputs: { size: i64 } }, (value, out, { outputs, headers }) => {
    out.emit(value);
    out.emit(value, { key: null, time: null });
    outputs.size.emit(value.length, { key: "é", time: -1, headers });
  });
  const headers = [
    { name: "a", value: Uint8Array.of(255) },
    { name: "a", value: null },
  ];
  assert.deepEqual(harness(route).send("xy", { headers }), [
    { value: "xy" },
    { value: "xy", key: null, time: null },
    { output: "size", value: 2n, key: "é", time: -1, headers },
  ]);
});

test("the context has what is known of the record", () => {
  const given = {
    key: "é",
    time: 5,
    previousKey: "p",
    inputIndex: 2,
    window: { start: 0, end: 9, firing: 1 },
  };
  const seen = [];
  const look = (context) =>
    seen.push(Object.fromEntries(Object.keys(given).map((name) => [name, context[name]])));
  const stateless = harness(flatMap(TEXT, (_value, _out, context) => void look(context)));
  stateless.send("");
  stateless.send("", given);
  const folding = harness(reduce({ type: i64 }, (_total, _next, context) => look(context)));
  folding.send(1, { key: "é" });
  folding.send(1, given);
  assert.deepEqual(seen, [
    { key: "", time: null, previousKey: null, inputIndex: 0, window: null },
    given,
    given,
  ]);
});

test("map, filter and key", () => {
  const length = harness(
    map({ input: nullable(text), output: nullable(i64) }, (value) => value?.length ?? null),
  );
  assert.deepEqual([length.send("ab"), length.send(null)], [[{ value: 2n }], [{ value: null }]]);
  const positive = harness(filter({ input: i64 }, (number) => number > 0));
  assert.deepEqual(
    [positive.send(1, { key: "k" }), positive.send(0)],
    [[{ key: "k", value: 1n }], []],
  );
  assert.throws(() => positive.send(null), /the value is null/);
  const user = harness(key({ input: object({ user: text }) }, (event) => event.user));
  assert.deepEqual(user.send({ user: "u", more: 1 }), [{ value: "u" }]);
});

test("a sum out of range fails its record and leaves the total", () => {
  const add = harness(reduce({ type: i64 }, (total, next) => total + next));
  add.send(2n ** 63n - 1n);
  assert.throws(() => add.send(1), /does not fit in an i64/);
  add.merge(-1n);
  assert.equal(add.state(), 2n ** 63n - 2n);
});

test("an aggregate adds, merges and gives its result", () => {
  const longest = (a, b) => (b.length > a.length ? b : a);
  const hooks = {
    create: () => "",
    add: longest,
    merge: longest,
    result: (word, out) => out.emit(word),
  };
  const words = harness(aggregate({ ...TEXT, state: text }, hooks));
  words.send("ab", { key: "k" });
  words.merge("abc", { key: "k" });
  assert.deepEqual(words.result({ key: "k" }), [{ value: "abc" }]);
  const forgetful = aggregate(
    { ...TEXT, state: object({}) },
    { ...hooks, create: () => ({}), add() {} },
  );
  assert.throws(() => harness(forgetful).send(""), /expected the accumulator, got undefined/);
});

test("a process keeps state and timers, except from a failed record", () => {
  const gather = process(
    {
      input: i64,
      output: i64,
      state: object({ sum: i64 }),
      stateVersion: 2,
      migrate: { 1: (old) => ({ sum: old.read(i64) }) },
    },
    {
      onRecord(value, _out, { state, timers, time }) {
        (state.value ??= { sum: 0n }).sum += value;
        timers.cancel("event", time, "flush");
        timers.set("event", time + 1, "flush");
        if (value < 0) throw new RangeError("negative");
      },
      onTimer(_timer, out, { state }) {
        out.emit(state.value.sum);
        state.value = null;
      },
    },
  );
  const sums = harness(gather);
  sums.send(1, { time: 0 });
  sums.send(2, { time: 1 });
  assert.throws(() => sums.send(-1, { time: 2 }), RangeError);
  assert.deepEqual(sums.timers(), [{ clock: "event", time: 2, tag: "flush" }]);
  assert.deepEqual(sums.fire(sums.timers()[0]), [{ value: 3n }]);
  assert.deepEqual([sums.state(), sums.timers()], [null, []]);
  assert.deepEqual(sums.migrate(1, i64, 4), { sum: 4n });
  assert.throws(() => sums.migrate(3, i64, 4), /no entry for state version 3/);
});

test("a config that does not fit is refused by its key, and `open` gets the files", () => {
  const greet = map(
    {
      ...TEXT,
      config: { file: text, loud: optional(bool, false) },
      open: ({ file }, files) => files.text(file),
    },
    (name, { config }) => config + name,
  );
  const open = (config) => harness(greet, { config, files: { hello: "\ufeffolá " } });
  assert.deepEqual(open({ file: "hello" }).send("a"), [{ value: "olá a" }]);
  assert.throws(() => open({}), /config: missing field `file`/);
  assert.throws(() => open({ file: "hello", loud: 1 }), /config: `loud`: expected true or false/);
  assert.throws(() => open({ file: "hello", lodu: true }), /config: unknown field `lodu`/);
  assert.throws(() => open({ file: "bye" }), /no file `bye`/);
});

test("a mistake in a declaration is refused at once", () => {
  assert.throws(() => map(TEXT, async (value) => value), /cannot be async/);
  assert.throws(() => flatMap(TEXT, function* () {}), /cannot be a generator/);
  assert.throws(() => map({ input: text }, String), /as `output`, got undefined/);
  assert.throws(
    () => reduce({ type: i64, asociative: true }, Math.max),
    /unknown option `asociative`/,
  );
  assert.throws(() => process({ ...TEXT, state: text }, {}), /a function as `onRecord`/);
});

test("a mistake that would lose output fails the record", () => {
  for (const [udf, message] of [
    [flatMap(TEXT, () => Promise.resolve()), /returned a promise/],
    [filter({ input: text }, () => Promise.resolve(false)), /returned a promise/],
    [map(TEXT, (value) => Promise.resolve(value)), /got a promise/],
    [flatMap(TEXT, (value) => [value]), /returned an array/],
    [flatMap(TEXT, (value, out) => out.emit("key", value)), /expected options/],
    [
      flatMap(TEXT, (value, out) => out.emit(value, { timestamp: 1 })),
      /unknown option `timestamp`/,
    ],
    [flatMap(TEXT, (value, out) => out.emit(value, { time: 0.5 })), /whole epoch milliseconds/],
  ]) {
    assert.throws(() => harness(udf).send("a"), message);
  }
});

test("a flood is stopped at the reply's limit", () => {
  const flood = flatMap(TEXT, (value, out) => {
    for (;;) out.emit(value);
  });
  assert.throws(() => harness(flood).send("x".repeat(2 ** 20)), /`max_output` limit of 64MiB/);
});
