// The types that have an encoding of their own.

/** @import * as Api from "../../types/index.js" */
/** @import { Frames } from "../wire/frames.js" */
import { mismatch } from "../errors.js";
import { NULL } from "../wire/abi.js";
import { decodeUtf8, encodeUtf8, fromBytes, toBytes } from "../wire/binary.js";
import { checkI64, encodeF64, encodeI64, viewOf } from "../wire/numbers.js";
import { codecOf, defineType, nullValue } from "./codec.js";
import { WholeFloat } from "./json.js";

/** @type {(value: unknown) => string} */
function checkText(value) {
  if (typeof value === "string") return value;
  throw mismatch("a string", value);
}

/** @type {(value: unknown) => number} */
function checkF64(value) {
  if (typeof value === "number") return value;
  throw mismatch("a number", value);
}

/** @type {(value: unknown) => number} */
function checkFinite(value) {
  if (Number.isFinite(checkF64(value))) return /** @type {number} */ (value);
  throw mismatch("a finite number", value);
}

/** @type {(value: unknown) => Uint8Array} */
function checkBytes(value) {
  if (value instanceof Uint8Array) return value;
  throw mismatch("a Uint8Array", value);
}

/** @type {(frames: Frames) => Error} */
function notANumber(frames) {
  if (frames.flags & NULL) return nullValue();
  return new TypeError(`expected the 8 bytes of a number, got ${frames.valueEnd - frames.valueAt}`);
}

/** @type {() => never} */
function notJson() {
  throw new TypeError("JSON cannot hold `bytes`");
}

/** @type {typeof Api.text} */
export const text = defineType({
  valueType: "text",
  decode: decodeUtf8,
  encode: (value) => encodeUtf8(checkText(value)),
  check: checkText,
  copy: checkText,
  fromJson: (parsed) => checkText(parsed instanceof WholeFloat ? parsed.value : parsed),
  toJson: (value) => JSON.stringify(checkText(value)),
});

/** @type {typeof Api.i64} */
export const i64 = defineType({
  valueType: "i64",
  integers: true,
  read(frames) {
    const { valueAt } = frames;
    if (frames.valueEnd - valueAt !== 8) throw notANumber(frames);
    return frames.view.getBigInt64(valueAt, true);
  },
  decode: (binary) => viewOf(binary).getBigInt64(0, true),
  encode: encodeI64,
  check: checkI64,
  copy: checkI64,
  fromJson(parsed) {
    if (parsed instanceof WholeFloat)
      throw new TypeError(`expected an integer, got ${parsed.source}`);
    return checkI64(parsed);
  },
  toJson: (value) => String(checkI64(value)),
});

/** @type {typeof Api.f64} */
export const f64 = defineType({
  valueType: "f64",
  read(frames) {
    if (frames.valueEnd - frames.valueAt !== 8) throw notANumber(frames);
    return frames.view.getFloat64(frames.valueAt, true);
  },
  decode: (binary) => viewOf(binary).getFloat64(0, true),
  encode: (value) => encodeF64(checkF64(value)),
  check: checkF64,
  // JSON is written without the sign of -0.
  copy: (value) => checkFinite(value) + 0,
  fromJson(parsed) {
    if (parsed instanceof WholeFloat) return parsed.value;
    return checkFinite(typeof parsed === "bigint" ? Number(parsed) : parsed);
  },
  toJson: (value) => String(checkFinite(value)),
});

/** @type {typeof Api.bytes} */
export const bytes = defineType({
  valueType: "bytes",
  read(frames) {
    if (frames.flags & NULL) throw nullValue();
    return frames.valueBytes();
  },
  decode: toBytes,
  encode: (value) => fromBytes(checkBytes(value)),
  check: checkBytes,
  copy: (value) => new Uint8Array(checkBytes(value)),
  fromJson: notJson,
  toJson: notJson,
});

/** @type {typeof Api.nullable} */
export const nullable = (type) => {
  const inner = codecOf(type, "the argument of `nullable`");
  return defineType({
    ...inner,
    nullable: true,
    read: (frames) => (frames.flags & NULL ? null : inner.read(frames)),
    encode: (value) => (value === null ? null : inner.encode(value)),
    copy: (value) => (value === null ? null : inner.copy(value)),
    fromJson: (parsed, marked) => (parsed === null ? null : inner.fromJson(parsed, marked)),
    toJson: (value) => (value === null ? "null" : inner.toJson(value)),
  });
};
