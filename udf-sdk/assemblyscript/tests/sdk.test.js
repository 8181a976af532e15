import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";

import { APPLY, CONFIG, ERROR, FILE, Guest, SCAN, STATE, i64 } from "./host.js";

/** Strings of up to `most` of the pieces, the same on every run. */
function samples(count, most, pieces) {
  let seed = 1;
  const below = (bound) => (seed = (seed * 48271) % 0x7fffffff) % bound;
  const sample = () => Array.from({ length: below(most + 1) }, () => pieces[below(pieces.length)]);
  return Array.from({ length: count }, () => sample().join(""));
}

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const texts = samples(2000, 12, [..."abcdefgh \0\x7f\x80é\u0100€😀\ufeff"]);
const brief = (frames) => frames.map(({ tag, input, text }) => [tag, input, text]);

test("text and null come back as they went in", () => {
  const reply = new Guest("echo_text").apply(...texts, null);
  const values = reply.map((frame) => (frame.flags & 2 ? null : frame.text));
  assert.deepEqual(values, [...texts, null]);
});

test("JSON is checked as JSON.parse does, on the way in and out", () => {
  const pieces = [...'{}[]",:-+.e01 \n\\', '"a"', '"a":', "true", "null", "\\u00e9", "\\u0", "é"];
  const nested = '{"a":[1.5e-3,{"b":"\\n\\u00e9"}],"c":false}';
  const values = [...samples(12000, 5, pieces), nested, nested.replace("]", ",]")];
  for (const name of ["echo_json", "as_json"]) {
    const reply = new Guest(name).apply(...values);
    const wrong = values.filter((value, at) => (reply[at].tag !== ERROR) !== isJson(value));
    assert.deepEqual(wrong, []);
  }
  assert.equal(new Guest("echo_json").apply("[".repeat(100000))[0].tag, ERROR);
});

test("a record sets its output, key and time", () => {
  const guest = new Guest("route");
  assert.deepEqual(guest.entry.outputs, [{ name: "negative", type: "text" }]);
  const [large, small, ...failed] = guest.apply(i64(2n ** 63n - 1n), i64(-3), null, "abc");
  assert.deepEqual([large.tag, large.key, large.bytes], [0, "é", i64(2n ** 63n - 1n)]);
  assert.deepEqual([small.tag, small.flags, small.time, small.text], [1, 16 | 4, 5n, "-3 k"]);
  assert.deepEqual(brief(failed), [
    [ERROR, 2, "the value is null, which is no i64"],
    [ERROR, 3, "an i64 has 8 bytes, but the value has 3"],
  ]);
  assert.match(new Guest("stray").apply("a")[0].text, /was not given/);
});

test("a failed record leaves the accumulator as it was", () => {
  const run = [{ tag: STATE, value: null }, ...["a", "x", "", "x"].map((value) => ({ value }))];
  const answers = [
    [STATE, 1, "a"],
    [STATE, 2, "b"],
    [ERROR, 3, "it is empty"],
    [STATE, 4, "c"],
  ];
  assert.deepEqual(brief(new Guest("count").call(SCAN, run)), answers);
  assert.deepEqual(brief(new Guest("count").call(APPLY, run)), answers.slice(1));
});

function openSettings(config, notes = "\ufeffhé") {
  const files = notes === null ? [] : [{ tag: FILE, key: "notes", value: notes }];
  return new Guest("settings", [{ tag: CONFIG, value: JSON.stringify(config) }, ...files]);
}

test("open reads the config and files", () => {
  const text = 'a"\\\n\x01😀';
  const guest = openSettings({ text, small: 255, ratio: 0.5, list: [1, { a: "}" }] });
  assert.equal(guest.apply("")[0].text, `${text}|255|0.5|[1,{"a":"}"}]|hé`);
  assert.deepEqual(guest.logs, ["2 opened", "1 small 255.0"]);
});

test("open refuses what does not fit, by name", () => {
  assert.match(openSettings({ small: 256 }).refusal, /`small`: expected an integer of type u8/);
  assert.match(openSettings({ ratio: "1" }).refusal, /`ratio`: expected a number/);
  assert.match(openSettings({ txet: "" }).refusal, /unknown key `txet`/);
  assert.match(openSettings({}, null).refusal, /no file `notes`/);
  assert.match(openSettings({}, Buffer.of(0xe9, 0x41, 0x41)).refusal, /`notes` is not UTF-8/);
});

test("too much output traps", () => {
  assert.throws(() => new Guest("echo_text").apply("x".repeat(1 << 20)), /limit of 1MiB/);
});

test("the clock and random numbers are the host's", () => {
  const before = Date.now();
  const time = Number(new Guest("now").apply("")[0].bytes.readBigInt64LE());
  assert.ok(before <= time && time <= Date.now());
  assert.notDeepEqual(new Guest("random").apply(""), new Guest("random").apply(""));
});

test("memory stays flat", () => {
  const guest = new Guest("echo_text");
  const lines = texts.slice(0, 100).map((text) => text.repeat(50));
  const sizeAfter = (calls) => {
    for (let call = 0; call < calls; call++) guest.apply(...lines);
    return guest.exports.memory.buffer.byteLength;
  };
  assert.equal(sizeAfter(20), sizeAfter(300));
});
