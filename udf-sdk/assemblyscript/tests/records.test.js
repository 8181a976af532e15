import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";

import { i64, sized, u32 } from "./bytes.js";
import { APPLY, CONFIG, ERROR, FILE, Guest, brief } from "./host.js";
import { texts } from "./random.js";

test("text and null come back as they went in", () => {
  const reply = new Guest("echo_text").apply(...texts, null);
  const values = reply.map((frame) => (frame.flags & 2 ? null : frame.text));
  assert.deepEqual(values, [...texts, null]);
});

test("a record sets its output, key and time", () => {
  const guest = new Guest("route");
  assert.deepEqual(guest.entry.outputs, [{ name: "negative", type: "text" }]);
  const [large, small, ...failed] = guest.apply(i64(2n ** 63n - 1n), i64(-3), null, "abc");
  assert.deepEqual([large.tag, large.key, large.bytes], [0, "\xc3\xa9", i64(2n ** 63n - 1n)]);
  assert.deepEqual([small.tag, small.flags, small.time, small.text], [1, 16 | 4, 5n, "-3 k"]);
  assert.deepEqual(brief(failed), [
    [ERROR, 2, "the value is null, which is no i64"],
    [ERROR, 3, "an i64 has 8 bytes, but the value has 3"],
  ]);
  assert.match(new Guest("stray").apply("a")[0].text, /was not given/);
});

test("a box makes a number nullable", () => {
  const guest = new Guest("echo_box");
  const [number, none] = guest.apply(i64(-7), null);
  assert.deepEqual([guest.entry.input, number.bytes, none.flags], ["i64", i64(-7), 2]);
});

const header = (name, value) => Buffer.concat([sized(name), Buffer.from(value)]);
const headerAttribute = (name, value) => Buffer.concat([Buffer.of(2), sized(header(name, value))]);

test("the context has the attributes, and a record takes bytes as its key and headers", () => {
  const attrs = [
    [200, "unknown"],
    [2, header("a", "1")],
    [5, "old"],
    [6, u32(2)],
  ];
  const [frame] = new Guest("describe").call(APPLY, [{ key: [0xff, 0], value: "", attrs }]);
  assert.deepEqual([frame.key, frame.text], ["\xff\0", '["old","2","1"]']);
  assert.deepEqual(
    frame.attrs,
    Buffer.concat([headerAttribute("a", "1"), headerAttribute("by", "é")]),
  );
});

test("a filter passes a record whole", () => {
  const kept = { key: "k", value: "ab", time: 3, attrs: [[2, header("a", "1")]] };
  const reply = new Guest("is_long").call(APPLY, [{ value: "a" }, kept]);
  assert.deepEqual(brief(reply), [[0, 1, "ab"]]);
  assert.deepEqual(
    [reply[0].key, reply[0].time, reply[0].attrs],
    ["k", 3n, headerAttribute("a", "1")],
  );
});

function openSettings(config, notes = "\ufeffhé") {
  const files = notes === null ? [] : [{ tag: FILE, key: "notes", value: notes }];
  return new Guest("settings", [{ tag: CONFIG, value: JSON.stringify(config) }, ...files]);
}

test("open reads the config and files", () => {
  const text = 'a"\\\n\x01😀';
  const guest = openSettings({
    text,
    small: 255,
    ratio: 0.5,
    list: [1, { a: "}" }],
    sizes: [1, 2],
  });
  assert.equal(guest.apply("")[0].text, `${text}|255|0.5|[1,{"a":"}"}]|1+2|hé`);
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
  const [first, second] = JSON.parse(new Guest("now").apply("")[0].text);
  assert.ok(before <= first && first <= second && second <= Date.now());
  assert.notDeepEqual(new Guest("random").apply(""), new Guest("random").apply(""));
});
