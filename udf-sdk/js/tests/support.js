// Seeded inputs, and calls of many frames, for the tests.

import "../src/testing/node.js";
import { seededRandom } from "../src/guest/random.js";
import { Instance } from "../src/run/instance.js";
import { defineType } from "../src/values/codec.js";
import { OPEN } from "../src/wire/abi.js";
import { END, Frames } from "../src/wire/frames.js";
import { Reply } from "../src/wire/reply.js";

/** Returns a function that gives whole numbers below its argument, the same ones for each seed. */
export function dice(seed) {
  const random = seededRandom(Uint8Array.from({ length: 16 }, (_, at) => seed * 31 + at * 97));
  return (below) => Math.floor(random() * below);
}

/** The same type, and how often it has been decoded and encoded. */
export function counted(type) {
  const counts = { decoded: 0, encoded: 0 };
  const { read: _read, ...parts } = type;
  const counting = defineType({
    ...parts,
    decode: (binary) => (counts.decoded++, type.decode(binary)),
    encode: (value) => (counts.encoded++, type.encode(value)),
  });
  return [counting, counts];
}

export const host = {
  trace: () => "",
  fail(reason) {
    throw new Error(reason);
  },
};

/**
 * Makes one call of an opened `udf`, and returns its answers as `[input, tag, value]`. `state`
 * answers its requests on named states.
 */
export function call(udf, op, write, state) {
  const instance = new Instance(udf, { ...host, state });
  instance.call(OPEN, new Uint8Array());
  const input = new Reply(host);
  write(input);
  const frames = new Frames(instance.call(op, input.finish()));
  const answers = [];
  while (frames.next() !== END) {
    answers.push([frames.view.getUint16(frames.at + 2, true), frames.tag, frames.value()]);
  }
  return answers;
}
