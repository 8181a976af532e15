// @ts-check
// Runs under Node, without Wasm: npm test

import assert from "node:assert/strict";
import { test } from "node:test";
import { harness } from "wasmill/testing";
import { add, split } from "./index.js";

test("split emits each word with a count of one", () => {
  assert.deepEqual(harness(split).send(" To\tbe "), [
    { key: "To", value: 1n },
    { key: "be", value: 1n },
  ]);
});

test("split can lowercase", () => {
  const words = harness(split, { config: { lowercase: true } });
  assert.deepEqual(words.send("ÉTÉ"), [{ key: "été", value: 1n }]);
});

test("add sums each key's counts", () => {
  const counts = harness(add);
  counts.send(1, { key: "to" });
  counts.send(1, { key: "be" });
  counts.send(2, { key: "to" });
  assert.equal(counts.state("to"), 3n);
});
