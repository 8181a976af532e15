// Calls with several runs and inputs, which a unit test's harness does not make.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  aggregate,
  array,
  f64,
  flatMap,
  i64,
  listState,
  process,
  reduce,
  text,
} from "../src/index.js";
import * as abi from "../src/wire/abi.js";
import { encodeTime } from "../src/wire/numbers.js";
import { encodeTimer } from "../src/wire/parts.js";
import { call, counted, dice } from "./support.js";

function refuseNegative(total, value) {
  if (value < 0) throw new Error("negative");
  return total;
}
const sum = (type) => reduce({ type }, (total, next) => refuseNegative(total + next, next));
const collect = aggregate(
  { input: i64, output: i64, state: array(i64) },
  {
    create: () => [],
    add(values, value) {
      values.push(value);
      return refuseNegative(values, value);
    },
    merge: (values, other) => [...values, ...other],
    result() {},
  },
);

/** Each fold, how its values are made, and the same step without mutation. */
const FOLDS = {
  "a sum of i64": [
    sum(i64),
    BigInt,
    (held, next) => (held === null ? next : refuseNegative(held + next, next)),
  ],
  "a sum of f64": [
    sum(f64),
    Number,
    (held, next) => (held === null ? next : refuseNegative(held + next, next)),
  ],
  "a list": [collect, BigInt, (held, next) => refuseNegative([...(held ?? []), next], next)],
};

for (const [name, [udf, make, model]] of Object.entries(FOLDS)) {
  test(`${name} answers what it must, and takes back each failed step`, () => {
    const roll = dice(3);
    for (let round = 0; round < 200; round++) {
      const op = round % 2 ? abi.SCAN : abi.APPLY;
      const expected = new Map();
      const required = [];
      const answers = call(udf, op, (input) => {
        let index = 0;
        for (let run = roll(4); run > 0; run--) {
          let held = roll(2) ? null : model(null, make(7));
          let last;
          input.short(abi.STATE, abi.KEY, "key", held === null ? null : udf.state.encode(held));
          index++;
          for (let event = roll(6); event > 0; event--, index++) {
            if (roll(8) === 0) {
              input.short(70, 0, "", "unknown");
              continue;
            }
            const value = make(roll(10) - 2);
            // The accumulator of one value merges as that value is added.
            if (value >= 0 && roll(3) === 0)
              input.short(abi.MERGE, 0, "", udf.state.encode(model(null, value)));
            else input.short(abi.RECORD, 0, "", udf.input.encode(value));
            try {
              held = model(held, value);
              expected.set(index, [abi.STATE, udf.state.encode(held)]);
              last = index;
            } catch {
              expected.set(index, [abi.ERROR, "Error: negative"]);
              required.push(index);
            }
          }
          if (last !== undefined) required.push(last);
        }
      });
      const answered = answers.map(([index]) => index);
      assert.deepEqual(
        answered,
        [...new Set(answered)].sort((a, b) => a - b),
      );
      for (const [index, ...answer] of answers) assert.deepEqual(answer, expected.get(index));
      for (const index of op === abi.SCAN ? expected.keys() : required)
        assert.ok(answered.includes(index));
    }
  });
}

test("an accumulator that cannot be written fails the record that made it so", () => {
  const grow = aggregate(
    { input: i64, output: i64, state: array(i64) },
    { create: () => [], add: (values, value) => [...values, value * 2n ** 62n], result() {} },
  );
  const answers = call(grow, abi.APPLY, (input) => {
    input.short(abi.STATE, abi.KEY, "key", null);
    for (const value of [0, 2, 0]) input.short(abi.RECORD, 0, "", i64.encode(value));
  });
  assert.deepEqual(answers.slice(-2), [
    [2, abi.ERROR, "RangeError: item 1: 9223372036854775808 does not fit in an i64"],
    [3, abi.STATE, "[0,0]"],
  ]);
});

test("an aggregate decodes and encodes its accumulator once for a run", () => {
  const [state, counts] = counted(array(i64));
  const gather = aggregate(
    { input: i64, output: i64, state },
    { create: () => [], add: (values, value) => [...values, value], result() {} },
  );
  const answers = call(gather, abi.APPLY, (input) => {
    input.short(abi.STATE, abi.KEY, "key", "[0]");
    for (const value of [1, 2, 3]) input.short(abi.RECORD, 0, "", i64.encode(value));
  });
  assert.deepEqual([answers, counts], [[[3, abi.STATE, "[0,1,2,3]"]], { decoded: 1, encoded: 1 }]);
});

test("an aggregate with named states runs each input once, also around a failure", () => {
  const gather = aggregate(
    { input: i64, output: i64, state: array(i64), states: { all: listState(i64) } },
    {
      create: () => [],
      add(values, value, { states }) {
        values.push(value);
        refuseNegative(values, value);
        states.all.push(value);
        return values;
      },
      result() {},
    },
  );
  const inputs = [];
  const write = (input) => {
    input.short(abi.STATE, abi.KEY, "key", null);
    for (const value of [1, 2, -1, 3]) input.short(abi.RECORD, 0, "", i64.encode(value));
  };
  const answers = call(gather, abi.APPLY, write, (request) => {
    inputs.push(request[2]);
    return new Uint8Array();
  });
  assert.deepEqual(inputs, [1, 2, 4]);
  assert.deepEqual(answers, [
    [2, abi.STATE, "[1,2]"],
    [3, abi.ERROR, "Error: negative"],
    [4, abi.STATE, "[1,2,3]"],
  ]);
});

test("a failed record takes back its own output only", () => {
  const twice = flatMap({ input: text, output: text }, (value, out) => {
    out.emit(value);
    if (value === "bad") throw new Error("outer", { cause: "inner" });
  });
  const answers = call(twice, abi.APPLY, (input) => {
    for (const value of ["a", "bad", "\xff", "b"]) input.short(abi.RECORD, 0, "", value);
  });
  assert.deepEqual(answers, [
    [0, abi.RECORD, "a"],
    [1, abi.ERROR, "Error: outer: inner"],
    [2, abi.ERROR, "TypeError: the bytes are not valid UTF-8"],
    [3, abi.RECORD, "b"],
  ]);
});

test("a timer that is already due defers the rest of its run, and no other", () => {
  const remind = process(
    { input: i64, output: i64, state: i64 },
    { onRecord: (time, _out, { timers }) => timers.set("event", time), onTimer() {} },
  );
  const answers = call(remind, abi.APPLY, (input) => {
    input.frame(abi.WATERMARK, 0, encodeTime(10), "", "", "");
    for (const run of [[11, 10, 12, 13], [14]]) {
      input.short(abi.STATE, abi.KEY, "key", null);
      for (const time of run) input.short(abi.RECORD, 0, "", i64.encode(time));
    }
  });
  const set = [abi.TIMER, encodeTimer("event", "")];
  assert.deepEqual(answers, [
    [2, ...set],
    [3, ...set],
    [4, abi.DEFER, ""],
    [7, ...set],
  ]);
});
