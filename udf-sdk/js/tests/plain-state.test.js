// When a `process` function's plain state is decoded, encoded and given to the host.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  array,
  bool,
  bytes,
  f64,
  i64,
  json,
  nullable,
  object,
  optional,
  process,
  text,
} from "../src/index.js";
import {
  APPLY,
  CLOCK,
  DEFER,
  ERROR,
  KEY,
  RECORD,
  STATE,
  TIMER,
  UNSAVED,
  WATERMARK,
} from "../src/wire/abi.js";
import { encodeTime } from "../src/wire/numbers.js";
import { encodeTimer } from "../src/wire/parts.js";
import { call, counted } from "./support.js";

const zeros = (count) => `[${Array(count).fill(0)}]`;
const LARGE = 200;

const COMMANDS = {
  push: ({ state }) => state.value.push(0n),
  append: ({ state }) => (state.value = [...state.value, 0n]),
  read: ({ state }) => state.value,
  same: ({ state }) => (state.value = state.value ?? null),
  skip() {},
  clear: ({ state }) => (state.value = null),
  remind: ({ timers }) => timers.set("event", 5),
  spoil: ({ state }) => state.value.push("text"),
  fail({ state }) {
    state.value.push(0n);
    throw new Error("asked to fail");
  },
};

/**
 * Makes one call. A run is a state and its events: a command, "timer", or a watermark.
 * The first run's first event has the index 2.
 */
function apply(runs, { allowed = true, type = array(i64), commands = COMMANDS } = {}) {
  const [state, counts] = counted(type);
  const udf = process(
    { input: text, output: text, state },
    {
      onRecord: (command, _out, context) => void commands[command](context),
      onTimer: (_timer, _out, context) => void commands.push(context),
    },
  );
  const answers = call(udf, APPLY, (input) => {
    input.frame(CLOCK, 0, encodeTime(0), "", allowed ? "\x01" : "", "");
    for (const [saved, ...events] of runs) {
      input.short(STATE, KEY, "key", saved);
      for (const event of events) {
        if (typeof event === "number") input.frame(WATERMARK, 0, encodeTime(event), "", "", "");
        else if (event !== "timer") input.short(RECORD, 0, "", event);
        else input.frame(TIMER, 0, encodeTime(0), "", encodeTimer("event", ""), "");
      }
    }
  });
  return { answers, tags: answers.map(([, tag]) => tag), counts };
}

test("a large state is decoded and encoded once for a run", () => {
  const { answers, counts } = apply([
    [zeros(LARGE), "push", 1, "append", "skip", "push"],
    [zeros(LARGE), "push"],
  ]);
  assert.deepEqual(answers, [
    [2, UNSAVED, ""],
    [4, UNSAVED, ""],
    [5, UNSAVED, ""],
    [6, STATE, zeros(LARGE + 3)],
    [8, STATE, zeros(LARGE + 1)],
  ]);
  assert.deepEqual(counts, { decoded: 2, encoded: 2 });
});

test("a state is given with each record while it is small, or if the host wants that", () => {
  const growing = apply([[zeros(126), "push", "push", "push", "push"]]);
  assert.deepEqual([growing.tags, growing.counts.decoded], [[STATE, STATE, UNSAVED, STATE], 1]);
  const refused = apply([[zeros(LARGE), "push", "push"]], { allowed: false });
  assert.deepEqual([refused.tags, refused.counts.decoded], [[STATE, STATE], 1]);
});

test("a state is given before a timer, by a timer, and before a deferred record", () => {
  assert.deepEqual(apply([[zeros(LARGE), "push", "timer", "push"]]).tags, [STATE, STATE, STATE]);
  const { tags } = apply([[zeros(LARGE), "remind", 4, "push", "push", 5, "push"]]);
  assert.deepEqual(tags, [TIMER, UNSAVED, STATE, DEFER]);
});

test("the state comes with the last record that wrote it", () => {
  assert.deepEqual(apply([[zeros(LARGE), "skip", "push", "push", "skip", "skip"]]).answers, [
    [3, UNSAVED, ""],
    [4, STATE, zeros(LARGE + 2)],
  ]);
  assert.deepEqual(apply([[zeros(LARGE), "push", "clear", "skip"]]).answers, [
    [2, UNSAVED, ""],
    [3, STATE, null],
  ]);
});

test("an equal assignment is a write, and a read only of a large object or array", () => {
  assert.deepEqual(apply([["[0]", "read", "same", "read"]]).answers, [[3, STATE, "[0]"]]);
  assert.deepEqual(apply([[zeros(LARGE), "read"]]).tags, [STATE]);
  const { answers } = apply([["x".repeat(300), "read", "same", "read"]], { type: text });
  assert.deepEqual(answers, [[3, STATE, "x".repeat(300)]]);
});

test("a failure is undone, or ends its run if the state before it was not saved", () => {
  const { answers } = apply([
    [zeros(LARGE), "push", "fail", "push"],
    [zeros(LARGE), "fail", "push"],
    ["[]", "push", "fail", "spoil", "push"],
    [zeros(LARGE), "spoil", "skip"],
  ]);
  assert.deepEqual(
    answers.map(([index, tag, value]) => [index, tag === STATE ? value : tag]),
    [
      [2, UNSAVED],
      [3, ERROR],
      [6, ERROR],
      [7, zeros(LARGE + 1)],
      [9, "[0]"],
      [10, ERROR],
      [11, ERROR],
      [12, "[0,0]"],
      [14, UNSAVED],
      [15, ERROR],
    ],
  );
});

test("an object that was assigned is not changed by the next record", () => {
  const shared = [];
  const commands = { ...COMMANDS, reset: ({ state }) => (state.value = shared) };
  for (const saved of [null, zeros(LARGE)]) {
    const { answers } = apply([[saved, "reset", "push"]], { commands });
    assert.deepEqual([answers.at(-1), shared], [[3, STATE, "[0]"], []]);
  }
});

test("the next record sees an assigned value as decoding would give it", () => {
  const fields = {
    n: i64,
    x: f64,
    on: nullable(bool),
    tags: optional(array(text), []),
    any: optional(json, 1),
  };
  for (const [type, value] of [
    [object(fields), { n: 1, x: -0, on: null, any: null }],
    [array(i64), [1, 2n ** 62n]],
    [json, { small: 1n, large: 2n ** 60n, list: [-0, "é", null], ["__proto__"]: [1] }],
    [json, { date: new Date(0), gone: undefined, list: [undefined] }],
    [json, [2 ** 60]],
    [bytes, Uint8Array.of(1)],
    [f64, -0],
  ]) {
    for (const saved of [null, "x".repeat(300)]) {
      let seen;
      const commands = {
        set: ({ state }) => (state.value = value),
        look: ({ state }) => (seen = state.value),
      };
      apply([[saved, "set", "look"]], { type, commands });
      assert.deepEqual(seen, type.decode(type.encode(value)));
    }
  }
});

test("an assigned value that does not fit fails its own record", () => {
  const cycle = [];
  cycle.push(cycle);
  for (const [type, value] of [
    [object({ n: i64 }), { n: 1, more: 2 }],
    [array(f64), [NaN]],
    [json, new Map()],
    [json, cycle],
  ]) {
    const commands = { ...COMMANDS, set: ({ state }) => (state.value = value) };
    assert.deepEqual(apply([[zeros(LARGE), "set", "clear"]], { type, commands }).tags, [
      ERROR,
      STATE,
    ]);
  }
});
