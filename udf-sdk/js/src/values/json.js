// JSON that loses no integer.

import { mismatch } from "../errors.js";

/** A number such as `1.0`, which an i64 must refuse although it equals an integer. */
export class WholeFloat {
  /**
   * @param {number} value
   * @param {string} source
   */
  constructor(value, source) {
    this.value = value;
    this.source = source;
  }
}

const NOT_INTEGER = /[.eE]/;

/**
 * Parses `text`, with a bigint for each integer that is not safe as a number.
 * @param {string} text
 * @param {boolean} integers Whether to mark each {@link WholeFloat}.
 * @param {(parsed: unknown, marked: boolean) => unknown} convert Is told whether there is any.
 */
export function parseJson(text, integers, convert) {
  let marked = false;
  // In QuickJS this costs less than searching the text for numbers that need it.
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const revive = (_, value, context) => {
    if (typeof value !== "number") return value;
    const safe = Number.isSafeInteger(value);
    if (safe && !integers) return value;
    const source = context?.source ?? "";
    if (!NOT_INTEGER.test(source)) return safe ? value : BigInt(source);
    if (!integers || !Number.isInteger(value)) return value;
    marked = true;
    return new WholeFloat(value, source);
  };
  const parsed = JSON.parse(text, revive);
  return convert(parsed, marked);
}

/**
 * Replaces each {@link WholeFloat} in `parsed` with its number.
 * @type {(parsed: unknown) => unknown}
 */
export function unmark(parsed) {
  if (parsed instanceof WholeFloat) return parsed.value;
  if (typeof parsed !== "object" || parsed === null) return parsed;
  if (Array.isArray(parsed)) return parsed.map(unmark);
  return Object.fromEntries(Object.entries(parsed).map(([name, value]) => [name, unmark(value)]));
}

/** @type {(key: string, value: unknown) => unknown} */
function replace(_, value) {
  if (typeof value === "bigint") return JSON.rawJSON(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw mismatch("a finite number", value);
  }
  if (value instanceof Map || value instanceof Set || value instanceof Promise) {
    throw mismatch("a value that JSON can hold", value);
  }
  return value;
}

/** @type {(value: unknown) => string} */
export function stringifyJson(value) {
  try {
    const text = JSON.stringify(value);
    // An empty object may be all that is left of a Map or a Set, and a null of NaN or Infinity.
    if (text !== undefined && !text.includes("{}") && !text.includes("null")) return text;
  } catch {
    // It has a bigint, or else it fails again below.
  }
  const text = JSON.stringify(value, replace);
  if (text === undefined) throw mismatch("a value that JSON can hold", value);
  return text;
}

/** Ends the copy of a cycle, which would overflow the stack. */
const MAX_COPY_DEPTH = 32;

/**
 * Copies a value that its JSON gives back unchanged, and throws for any other.
 * @type {(value: unknown, depth: number) => unknown}
 */
export function copyJson(value, depth) {
  if (typeof value === "number") {
    if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value + 0;
  } else if (typeof value === "string" || typeof value === "boolean" || value === null) {
    return value;
  } else if (typeof value === "bigint") {
    return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  } else if (typeof value === "object" && depth < MAX_COPY_DEPTH) {
    if (Array.isArray(value)) return Array.from(value, (item) => copyJson(item, depth + 1));
    if (Object.getPrototypeOf(value) === Object.prototype) {
      /** @type {Record<string, unknown>} */
      const copy = { ...value };
      for (const name of Object.keys(copy)) copy[name] = copyJson(copy[name], depth + 1);
      return copy;
    }
  }
  throw mismatch("plain JSON", value);
}
