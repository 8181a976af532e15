// What the standard library would import from JavaScript. asconfig.json and transform.js put these
// in its place.

import { utf8 } from "./buffer";
import { isRejected, takeRejection } from "./reject";
import { clock_time_get, random_get } from "./wasi_snapshot_preview1";
import { fail, log } from "./wasmill";

const SCRATCH = memory.data(8, 8);

function writeLog(level: i32, line: string): void {
  const bytes = utf8(line);
  log(level, changetype<usize>(bytes), bytes.byteLength);
}

/** Ends the call as a trap does. */
export function trap(reason: string): void {
  const bytes = utf8(reason);
  fail(changetype<usize>(bytes), bytes.byteLength);
}

/** Where `throw`, `assert` and the standard library's checks end up. */
export function abort(
  message: string | null = null,
  file: string | null = null,
  line: u32 = 0,
  column: u32 = 0,
): void {
  const place = file === null ? "" : ` at ${file}:${line}:${column}`;
  const reason = message === null ? `aborted${place}` : `aborted${place}: ${message}`;
  // A function that goes on after a rejection has only empty values, so that is the likely cause.
  trap(isRejected() ? `${takeRejection()}; then ${reason}` : reason);
}

export namespace jobConsole {
  export function debug(message: string = ""): void {
    writeLog(0, message);
  }

  export function log(message: string = ""): void {
    writeLog(1, message);
  }

  export function info(message: string = ""): void {
    writeLog(1, message);
  }

  export function warn(message: string = ""): void {
    writeLog(2, message);
  }

  export function error(message: string = ""): void {
    writeLog(3, message);
  }
}

export function trace(
  message: string,
  count: i32 = 0,
  a: f64 = 0,
  b: f64 = 0,
  c: f64 = 0,
  d: f64 = 0,
  e: f64 = 0,
): void {
  const numbers: f64[] = [a, b, c, d, e];
  writeLog(1, `${message} ${numbers.slice(0, count).join(", ")}`.trimEnd());
}

/** Seeds `Math.random`. */
export function seed(): f64 {
  random_get(SCRATCH, 8);
  return load<f64>(SCRATCH);
}

export namespace Date {
  /** The time in epoch milliseconds. */
  export function now(): i64 {
    clock_time_get(0, 1_000_000, SCRATCH);
    return load<i64>(SCRATCH) / 1_000_000;
  }
}

/** The same as `Date.now`. */
export function now(): i64 {
  return Date.now();
}
