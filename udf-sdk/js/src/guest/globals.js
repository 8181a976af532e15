// What QuickJS lacks. This runs before the user's modules, at build time; each instance then starts
// from a snapshot of the memory, and only then can the host be called.

import random from "wasi:random/random@0.2.0";
import host from "wasmill:udf/host@1.1.0";
import { makeConsole } from "./console.js";
import { TextDecoder, TextEncoder, bytesOf } from "./encoding.js";
import { seededRandom } from "./random.js";

/** @type {[level: number, message: string][] | undefined} Lines logged at build time. */
let early = [];
let generate = Math.random;
/** The engine counts from a moment of the build, on another clock. */
const sinceBuild = performance.now.bind(performance);
let origin = 0;

// Packages keep a reference to `Math.random`, so this function stays and its generator changes.
Math.random = () => generate();
Error.stackTraceLimit = 32;

Object.assign(globalThis, {
  self: globalThis,
  performance: { now: () => sinceBuild() - origin },
  TextDecoder,
  TextEncoder,
  console: makeConsole((level, message) => {
    if (early) early.push([level, message]);
    else host.log(level, message);
  }),
  crypto: {
    /** @param {ArrayBufferView} target */
    getRandomValues(target) {
      if (early) throw new Error("top-level code runs at build time: get random values in `open`");
      bytesOf(target).set(random.getRandomBytes(BigInt(target.byteLength)));
      return target;
    },
  },
});

/** Connects the globals to the host, in a new instance. */
export function start() {
  origin = sinceBuild();
  generate = seededRandom(random.getRandomBytes(16n));
  for (const [level, message] of early ?? []) host.log(level, message);
  early = undefined;
}
