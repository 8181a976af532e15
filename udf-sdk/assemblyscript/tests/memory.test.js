import assert from "node:assert/strict";
import { test } from "node:test";

import { f64 } from "./bytes.js";
import { APPLY, Guest, SCAN, STATE } from "./host.js";
import { texts } from "./random.js";

const lines = texts.slice(0, 100).map((text) => text.repeat(50));
const orders = lines.flatMap((name) => [JSON.stringify({ id: 1, items: [{ name }] }), '{"id":[]}']);
const numbers = lines.map((_, at) => ({ value: f64(at % 9 ? at / 7 : NaN) }));

const workloads = {
  echo_text: (guest) => guest.apply(...lines, "x".repeat(100000)),
  echo_order: (guest) => guest.apply(...orders),
  total: (guest) => {
    for (const op of [APPLY, SCAN]) guest.call(op, [{ tag: STATE, value: null }, ...numbers]);
  },
  collect: (guest) => guest.run(...texts.slice(0, 20), "bad"),
  drain: (guest) => {
    guest.states.map = new Map(lines.map((_, at) => [`k${at}`, at < 99 ? "[0.1]" : "{"]));
    guest.run("");
  },
};

for (const [name, work] of Object.entries(workloads)) {
  test(`memory stays flat in ${name}`, () => {
    const guest = new Guest(name);
    const sizeAfter = (calls) => {
      for (let call = 0; call < calls; call++) work(guest);
      return guest.exports.memory.buffer.byteLength;
    };
    assert.equal(sizeAfter(50), sizeAfter(250));
  });
}
