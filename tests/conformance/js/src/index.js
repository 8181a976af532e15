// The functions that every SDK's conformance module has. `../../basics.test.toml` tests them.

import { bytes, f64, flatMap, i64, map, object, optional, reduce, text } from "wasmill";

export * from "./kinds.js";
export * from "./states.js";

export const echo_text = map({ input: text, output: text }, (value) => value);
export const echo_i64 = map({ input: i64, output: i64 }, (value) => value);
export const echo_f64 = map({ input: f64, output: f64 }, (value) => value);
export const echo_bytes = map({ input: bytes, output: bytes }, (value) => value);

/** Emits before it fails, so that the SDK has something to take back. */
export const greet = flatMap(
  { input: text, output: text, config: object({ greeting: text, times: optional(i64, 1) }) },
  (name, out, { config }) => {
    console.info(`greeting ${name}`);
    for (let time = 0; time < config.times; time++) out.emit(`${config.greeting} ${name}`);
    if (name === "bad") throw new Error("asked to fail");
    if (name === "crash") throw new TypeError("asked to crash");
    while (name === "spin");
    while (name === "flood") out.emit("x".repeat(1024));
  },
);

/** Emits `KEY@TIME` under the value as its key, a millisecond later. */
export const stamp = flatMap({ input: text, output: text }, (value, out, context) => {
  const time = context.time ?? 0;
  out.emit(`${context.key}@${time}`, { key: value, time: time + 1 });
});

export const join = reduce({ type: text }, (joined, next) => {
  if (next === "bad") throw new Error("asked to fail");
  return `${joined},${next}`;
});

const WORD = /[^ \t\n\f\r]+/g;

/** The word count's splitting loop with no output for each word: its peer in the benchmark. */
export const bare = flatMap({ input: text, output: i64 }, (line, out) => {
  let count = 0;
  for (const _word of line.match(WORD) ?? []) count++;
  out.emit(count);
});
