// Little-endian numbers as binary strings.

/** @import { Binary } from "./binary.js" */
import { mismatch } from "../errors.js";
import { fromBytes, toBytes } from "./binary.js";

const { fromCharCode } = String;
const { asIntN } = BigInt;
const { isSafeInteger } = Number;
const scratch = new Uint8Array(8);
const scratchView = new DataView(scratch.buffer);
const I64_MAX = 2n ** 63n - 1n;
const I64_MIN = -(2n ** 63n);

/** @type {(n: number) => Binary} */
export function encodeU32(n) {
  return fromCharCode(n & 255, (n >> 8) & 255, (n >> 16) & 255, n >>> 24);
}

const SMALL = Array.from({ length: 256 }, (_, n) => encodeU32(n) + encodeU32(0));

/** @type {(value: unknown) => bigint} */
export function checkI64(value) {
  if (typeof value === "bigint") {
    if (asIntN(64, value) === value) return value;
    throw new RangeError(`${value} does not fit in an i64`);
  }
  if (isSafeInteger(value)) return BigInt(/** @type {number} */ (value));
  throw mismatch(
    Number.isInteger(value) ? "a bigint, as a number this large is inexact" : "an integer",
    value,
  );
}

/** @type {(value: unknown) => Binary} */
export function encodeI64(value) {
  if (typeof value === "number" && (value & 255) === value) return SMALL[value];
  scratchView.setBigInt64(0, checkI64(value), true);
  return fromBytes(scratch);
}

/** @type {(value: number) => Binary} */
export function encodeF64(value) {
  scratchView.setFloat64(0, value, true);
  return fromBytes(scratch);
}

/** @type {(binary: Binary) => DataView} */
export function viewOf(binary) {
  return new DataView(toBytes(binary).buffer);
}

/**
 * The ends of the range stand for "never" and "always", and are the infinities here.
 * @type {(time: unknown) => Binary}
 */
export function encodeTime(time) {
  if (time === Infinity) return encodeI64(I64_MAX);
  if (time === -Infinity) return encodeI64(I64_MIN);
  if (typeof time === "bigint" || isSafeInteger(time)) return encodeI64(time);
  throw mismatch("a time in whole epoch milliseconds", time);
}

/** @type {(time: bigint) => number} */
export function roundedTime(time) {
  return time === I64_MAX ? Infinity : time === I64_MIN ? -Infinity : Number(time);
}

/** @type {(time: bigint) => number} */
export function exactTime(time) {
  const rounded = roundedTime(time);
  if (isSafeInteger(rounded) || !Number.isFinite(rounded)) return rounded;
  throw new RangeError(`the time ${time} is too far off to be epoch milliseconds`);
}
