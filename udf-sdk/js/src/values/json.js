// JSON that loses no integer. The engine's own functions do the work, and they call back for each
// value only where a quick look at the text shows a need.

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

const LARGE = /\d{16}/;
const LARGE_OR_WHOLE_FLOAT = /\d(?:[\d.]{15}|\.0+(?!\d)|[eE][-+]?\d+\s*(?:[,}\]]|$))/;
const INTEGER = /^-?\d+$/;

/**
 * Parses `text`, with a bigint for each integer that is not safe as a number.
 * @param {string} text
 * @param {boolean} integers Whether to mark each {@link WholeFloat}.
 * @param {(parsed: unknown, marked: boolean) => unknown} convert Is told if there may be any.
 */
export function parseJson(text, integers, convert) {
  if (!(integers ? LARGE_OR_WHOLE_FLOAT : LARGE).test(text)) return convert(JSON.parse(text), false);
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const revive = (_, value, context) => {
    if (typeof value !== "number") return value;
    const source = context?.source ?? "";
    if (INTEGER.test(source)) return Number.isSafeInteger(value) ? value : BigInt(source);
    return integers && Number.isInteger(value) ? new WholeFloat(value, source) : value;
  };
  return convert(JSON.parse(text, revive), integers);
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
  if (value instanceof Map || value instanceof Set || value instanceof Promise) {
    throw mismatch("a value that JSON can hold", value);
  }
  return value;
}

/** @type {(value: unknown) => string} */
export function stringifyJson(value) {
  try {
    const text = JSON.stringify(value);
    // An empty object may be all that is left of a Map or a Set.
    if (text !== undefined && !text.includes("{}")) return text;
  } catch {
    // It has a bigint, or else it fails again below.
  }
  const text = JSON.stringify(value, replace);
  if (text === undefined) throw mismatch("a value that JSON can hold", value);
  return text;
}
