import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { test } from "node:test";

import { f64, i64, u32 } from "./bytes.js";
import { APPLY, MIGRATE, SCAN, Guest, brief } from "./host.js";
import { CLOCK, DEFER, ERROR, STATE, STATE_VERSION, TIMER, WATERMARK } from "./host.js";

const run = (state, ...values) => [
  { tag: STATE, value: state },
  ...values.map((value) => ({ value })),
];

test("a fold answers the last input of each run", () => {
  const reply = new Guest("count").call(APPLY, [
    ...run(null, "a", "x"),
    ...run("p"),
    ...run("p", "x"),
  ]);
  assert.deepEqual(brief(reply), [
    [STATE, 2, "b"],
    [STATE, 5, "q"],
  ]);
});

test("a failed record defers the call, and then leaves the accumulator as it was", () => {
  const guest = new Guest("count");
  const frames = [...run(null, "a", "", "x"), ...run("p", "", "x")];
  assert.deepEqual(brief(guest.call(APPLY, frames)), [[DEFER, 2, ""]]);
  assert.deepEqual(brief(guest.call(SCAN, frames)), [
    [STATE, 1, "a"],
    [ERROR, 2, "it is empty"],
    [STATE, 3, "b"],
    [ERROR, 5, "it is empty"],
    [STATE, 6, "q"],
  ]);
});

test("an accumulator that cannot be written or read fails its records", () => {
  const guest = new Guest("total");
  const frames = [...run(null, f64(NaN), f64(2)), ...run("[]", f64(1))];
  assert.deepEqual(brief(guest.call(APPLY, frames)), [[DEFER, 2, ""]]);
  assert.deepEqual(brief(guest.call(SCAN, frames)), [
    [ERROR, 1, "a value in `sum` is NaN, which JSON cannot hold"],
    [STATE, 2, '{"sum":2.0}'],
    [ERROR, 4, "the key's state: expected an object, found a JSON array"],
  ]);
});

test("each old version has its own migration, or is checked and kept", () => {
  const guest = new Guest("total");
  const { state_version, migrates_from, merge } = guest.entry;
  assert.deepEqual([state_version, migrates_from.sort(), merge], [4, [1, 2, 3], false]);
  const migrate = (version, value) =>
    guest.call(MIGRATE, [{ tag: STATE_VERSION, value: i64(version) }, ...run(value)])[0].text;
  assert.equal(migrate(1, i64(7)), '{"sum":7.0}');
  assert.equal(migrate(2, "0.5"), '{"sum":0.5}');
  assert.equal(migrate(3, '{"sum":1}'), '{"sum":1}');
  assert.equal(migrate(2, i64(-1)), "the old state is not UTF-8");
  assert.match(migrate(3, "1"), /no `migrate` function: expected an object/);
});

test("a plain state changes only by a `set` in a record that succeeds", () => {
  const texts = new Guest("collect").run("a", "bad", "unsaved", "b");
  assert.deepEqual(texts, ["a", '["a"]', "asked to fail", "a", "a b", '["a","b"]']);
});

test("a state or timer that the function cannot have fails the record", () => {
  assert.match(new Guest("stray_state").run("a")[0], /given it with `.state/);
  assert.match(new Guest("stray_timer").run("a")[0], /need a `process` function with an `onTimer`/);
  assert.match(new Guest("remind").run("é".repeat(129))[0], /tag has over 256 bytes/);
});

test("an event sees its run's key, the clock and the watermark", () => {
  const reply = new Guest("remind").call(APPLY, [
    { tag: CLOCK, time: 50 },
    { tag: STATE, key: "k", value: null },
    { tag: WATERMARK, time: -4 },
    { value: "new" },
    { tag: TIMER, time: 9, value: "\x01due" },
  ]);
  assert.deepEqual(brief(reply), [
    [TIMER, 3, "\x01new"],
    [0, 4, "k due -4"],
  ]);
  assert.equal(reply[0].time, 51n);
});

test("each input has its own type", () => {
  const guest = new Guest("label");
  assert.deepEqual([guest.entry.input, guest.entry.inputs], ["bytes", ["text", "json", "i64"]]);
  const records = ["a", "[]", i64(3), ""].map((value, at) => ({ value, attrs: [[6, u32(at)]] }));
  assert.deepEqual(
    guest.call(APPLY, [...run(null), ...records]).map((frame) => frame.text),
    ["name a", "json array", "number 3", "the function takes 3 inputs, but its step has more"],
  );
});

test("a list takes positions as an array does", () => {
  const guest = new Guest("cut");
  const items = Array.from({ length: 100 }, (_, at) => `item-${at}`);
  const positions = [-101, -100, -1, 0, 30, 100, 101];
  for (const [start, end] of positions.flatMap((start) => positions.map((end) => [start, end]))) {
    guest.states.list = items.map((item) => Buffer.from(item));
    const kept = items.slice(start, end);
    assert.deepEqual(guest.run(`[${start},${end}]`), [kept.join(" "), items.at(start) ?? "none"]);
    assert.deepEqual(guest.states.list.map(String), kept);
  }
});

test("a loop over a map goes by pages, and sees its own changes", () => {
  const guest = new Guest("drain");
  const later = Array.from({ length: 1000 }, (_, at) => `d${1000 + at}`);
  guest.states.map = new Map(["a", "b", "c", ...later].map((key) => [key, "[1]"]));
  assert.deepEqual(guest.run(""), ["a", "b", "bb", ...later]);
  assert.ok(guest.states.requests < 15);
});

test("a value that cannot be written is not sent to the host", () => {
  const guest = new Guest("put_nan");
  assert.match(guest.run("a")[0], /NaN/);
  assert.equal(guest.states.requests, 0);
});
