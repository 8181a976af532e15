import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";

import { f64 } from "./bytes.js";
import { ERROR, Guest } from "./host.js";
import { samples, seeded, texts } from "./random.js";

const answers = (name, ...values) => new Guest(name).apply(...values).map((frame) => frame.text);

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

test("JSON is checked as JSON.parse does, on the way in and out", () => {
  const pieces = [...'{}[]",:-+.e01 \n\\', '"a"', '"a":', "true", "null", "\\u00e9", "\\u0", "é"];
  const nested = '{"a":[1.5e-3,{"b":"\\n\\u00e9"}],"c":false}';
  const values = [...samples(12000, 5, pieces), nested, nested.replace("]", ",]")];
  for (const name of ["echo_json", "as_json"]) {
    const reply = new Guest(name).apply(...values);
    const wrong = values.filter((value, at) => (reply[at].tag !== ERROR) !== isJson(value));
    assert.deepEqual(wrong, []);
  }
  assert.deepEqual(answers("echo_json", "[1,]", "[".repeat(100000)), [
    "the value is not JSON, at byte 4",
    "the value is nested more than 128 deep",
  ]);
});

test("a value knows its kind", () => {
  const kinds = answers("kind", " {}", "[]", '""', "-1", "true", "false", "null");
  assert.equal(kinds.join(), "object,array,string,number,boolean,boolean,null");
});

test("strings keep their text, with or without escapes", () => {
  const json = JSON.stringify(texts);
  const escape = (unit) => "\\u" + unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  assert.deepEqual(answers("echo_strings", json, json.replace(/[^ -~]/g, escape)), [json, json]);
});

const DEFAULTS =
  '"items":[],"paid":false,"note":null,"discount":null,"tags":[],"extra":{},"parent":null';
const ORDER =
  '{"id":-9007199254740993,"items":[{"name":"é","price":0.1}],"paid":true,"note":"n","discount":5,' +
  `"tags":["a"],"extra":{"x":[1e999,null],"y":null},"parent":{"id":1,${DEFAULTS}}}`;

test("a class is read and written by its fields", () => {
  const loose = ' { "count" : {"id": []} , "\\u0069d" : 2 , "items" : [ ] } ';
  assert.deepEqual(answers("echo_order", ORDER, loose), [ORDER, `{"id":2,${DEFAULTS}}`]);
});

test("a value that does not fit is named by its path", () => {
  const cases = {
    "[]": "expected an object, found a JSON array",
    '{"parent":{"id":1}}': "missing member `id`",
    '{"id":1,"parent":{}}': "`parent`: missing member `id`",
    '{"id":1.0}': "`id`: expected an integer of type i64, found 1.0",
    '{"id":1,"paid":null}': "`paid`: expected true or false, found null",
    '{"id":1,"tags":{}}': "`tags`: expected an array, found a JSON object",
    '{"items":[{"name":""},{"name":7}]}': "`items[1].name`: expected a string, found 7",
    '{"items":[{"price":1e999}]}': "`items[0].price`: expected a number of type f64, found 1e999",
  };
  const expected = Object.values(cases).map((problem) => "the value: " + problem);
  assert.deepEqual(answers("echo_order", ...Object.keys(cases)), expected);
});

test("a damaged value is an error or is read, and never traps", () => {
  const below = seeded();
  const pieces = ["", ...'{}[]",:-0 ', "null", "[]", "{}", '"id":1,'];
  const damaged = Array.from({ length: 4000 }, () => {
    const at = below(ORDER.length);
    return ORDER.slice(0, at) + pieces[below(pieces.length)] + ORDER.slice(at + below(6));
  });
  const guest = new Guest("echo_order");
  const read = damaged.filter((value) => guest.apply(value)[0].tag !== ERROR);
  assert.ok(read.length > 100 && read.every(isJson));
});

test("a trap after a rejection gives both causes", () => {
  assert.throws(
    () => answers("careless", "{}"),
    /missing member `name`; then aborted at .*json.ts/,
  );
});

test("what JSON cannot hold fails the record", () => {
  assert.deepEqual(answers("make_cycle", '{"id":1}'), ["the value is nested more than 128 deep"]);
  assert.deepEqual(answers("write_f64", f64(NaN)), ["the value is NaN, which JSON cannot hold"]);
});

test("integers are exact to the ends of their types, and refused beyond", () => {
  for (const type of ["i8", "u8", "i32", "u32", "i64", "u64"]) {
    const count = 2n ** BigInt(type.slice(1));
    const least = type.startsWith("i") ? -count / 2n : 0n;
    const members = [least, least + count - 1n, least - 1n, least + count, count * 10n].map(
      (number) => `"${type}":${number}`,
    );
    const reply = answers("echo_integers", ...members.map((member) => `{${member}}`));
    for (const at of [0, 1]) assert.match(reply[at], new RegExp(members[at] + "[,}]"));
    for (const at of [2, 3, 4]) assert.match(reply[at], /expected an integer/);
  }
});

function floats(count) {
  const below = seeded();
  const float = () => Buffer.from(Array.from({ length: 8 }, () => below(256))).readDoubleLE();
  const edges = [0, -0, 0.1, 1e21, 1e23, 5e-324, 2 ** -1022, 2 ** 53, Number.MAX_VALUE];
  return [...edges, ...Array.from({ length: count }, float).filter(Number.isFinite)];
}

/** The exact decimal that is halfway from a positive float to the next. */
function midpoint(number) {
  const bits = f64(number).readBigUInt64LE();
  const biased = bits >> 52n || 1n;
  const [odd, twos] = [2n * (bits - ((biased - 1n) << 52n)) + 1n, biased - 1076n];
  return twos >= 0n ? [odd << twos, 0n] : [odd * 5n ** -twos, twos];
}

test("a number is read as the nearest float", () => {
  const below = seeded();
  const nearTies = floats(300).flatMap((number) => {
    const [digits, exponent] = midpoint(Math.abs(number));
    return [-1n, 0n, 1n].map((off) => `${digits * 10n ** 800n + off}e${exponent - 800n}`);
  });
  const short = Array.from({ length: 3000 }, () => `${below(1e9)}.${below(1e8)}E${below(90) - 45}`);
  const odd = ["0e999999999999", "1e-999999999999", `0.${"0".repeat(5000)}1e+5001`];
  const all = [...floats(3000).map(String), ...nearTies, ...short, ...odd];
  const values = all.filter((value) => Number.isFinite(Number(value)));
  const reply = new Guest("read_f64").apply(...values);
  assert.deepEqual(
    values.filter((value, at) => !reply[at].bytes.equals(f64(Number(value)))),
    [],
  );
});

test("a float is written so that it reads back the same", () => {
  const numbers = floats(10000);
  assert.deepEqual(answers("write_f64", ...numbers.map(f64)).map(Number), numbers);
});
