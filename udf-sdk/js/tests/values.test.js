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
  text,
} from "../src/index.js";
import { dice } from "./support.js";

const roll = dice(2);

test("an i64 is exact over its whole range, alone and in JSON", () => {
  const random = Array.from({ length: 1000 }, () => {
    const bits = (BigInt(roll(2 ** 32)) << 32n) | BigInt(roll(2 ** 32));
    return BigInt.asIntN(1 + roll(64), bits);
  });
  const list = array(i64);
  for (const value of [...random, -(2n ** 63n), 2n ** 63n - 1n, 2n ** 53n + 1n, 0n, 255n, 256n]) {
    assert.equal(Buffer.from(i64.encode(value), "latin1").readBigInt64LE(), value);
    assert.equal(i64.decode(i64.encode(value)), value);
    assert.deepEqual(list.decode(list.encode([value])), [value]);
    assert.equal(json.encode(json.decode(`{"n":${value}}`)), `{"n":${value}}`);
    if (Number.isSafeInteger(Number(value)))
      assert.equal(i64.encode(Number(value)), i64.encode(value));
  }
});

test("a value that does not fit its type is refused", () => {
  for (const [type, value, message] of [
    [i64, 2n ** 63n, /does not fit in an i64/],
    [i64, -(2n ** 63n) - 1n, /does not fit in an i64/],
    [i64, 2 ** 53, /inexact/],
    [i64, 1.5, /expected an integer, got 1.5/],
    [i64, "1", /got the string "1"/],
    [f64, 1n, /expected a number/],
    [text, null, /expected a string, got null/],
    [bytes, [1], /expected a Uint8Array, got an array/],
    [json, undefined, /JSON can hold, got undefined/],
    [json, { seen: new Set([1]) }, /got an instance of Set/],
    [array(f64), [NaN], /item 0: expected a finite number/],
    [object({ a: text }), { a: "", b: 1 }, /unknown field `b`/],
    [object({ a: text }), {}, /`a`: expected a string, got undefined/],
  ]) {
    assert.throws(() => type.encode(value), message);
  }
});

test("an f64 keeps its special values", () => {
  for (const value of [-0, NaN, -Infinity, Number.MIN_VALUE, 0.1]) {
    assert.equal(f64.decode(f64.encode(value)), value);
  }
});

test("unchecked JSON refuses a number that it would write as null", () => {
  for (const least of [Infinity, -Infinity, NaN]) {
    assert.throws(() => json.encode({ least }), /expected a finite number/);
  }
  assert.equal(json.encode({ least: null, word: "null" }), '{"least":null,"word":"null"}');
});

test("an object reads its fields, and names the one that does not fit", () => {
  const order = object({
    id: i64,
    price: f64,
    note: nullable(text),
    tags: optional(array(text), []),
    gift: optional(bool),
    rest: optional(json),
  });
  const read = (more) => order.decode(`{"id":1,"price":2.0,"note":null${more}}`);
  const least = { id: 1n, price: 2, note: null, tags: [], gift: undefined, rest: undefined };
  assert.deepEqual(read(',"other":1,"gift":null'), least);
  assert.deepEqual(read(',"rest":{"a":[1.0]}').rest, { a: [1] });
  assert.notEqual(read("").tags, read("").tags);
  assert.equal(order.encode(least), '{"id":1,"price":2,"note":null,"tags":[]}');

  for (const id of ["1.0", "1e3", "1.5", "true", '"1"', "null", "9223372036854775808"]) {
    assert.throws(() => read(`,"id":${id}`), /`id`: /);
  }
  assert.throws(() => read(',"tags":["a",1]'), /`tags`: item 1: expected a string, got 1/);
  assert.throws(() => order.decode("{}"), /missing field `id`/);
  assert.throws(() => order.decode("[]"), /expected an object, got an array/);
  assert.throws(() => order.decode("{"), SyntaxError);
});
