// A `console` that writes to the job's log.

import { reason } from "../errors.js";

const DEPTH = 4;

/** @type {(value: unknown, depth: number) => string} */
function show(value, depth) {
  if (typeof value === "string") return depth === 0 ? value : JSON.stringify(value);
  if (typeof value === "function") return `[Function ${value.name}]`;
  if (typeof value !== "object" || value === null || value instanceof RegExp) return String(value);
  if (value instanceof Error) return reason(value);
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (depth >= DEPTH) return "...";
  if (Symbol.iterator in value) {
    const items = Array.from(/** @type {Iterable<unknown>} */ (value), (item) =>
      show(item, depth + 1),
    );
    return `[${items.join(", ")}]`;
  }
  const members = Object.entries(value).map(([name, item]) => `${name}: ${show(item, depth + 1)}`);
  return `{${members.join(", ")}}`;
}

/** @type {(values: unknown[]) => string} */
function format([...values]) {
  if (typeof values[0] === "string" && values.length > 1) {
    values[0] = values[0].replace(/%[sdifoOjc%]/g, (mark) => {
      if (mark === "%%") return "%";
      if (values.length === 1) return mark;
      const [value] = values.splice(1, 1);
      return mark === "%c" ? "" : show(value, 0);
    });
  }
  return values.map((value) => show(value, 0)).join(" ");
}

/** @param {(level: number, message: string) => void} log */
export function makeConsole(log) {
  /** @type {(level: number) => (...values: unknown[]) => void} */
  const at =
    (level) =>
    (...values) =>
      log(level, format(values).toWellFormed());
  const [debug, info, warn, error] = [0, 1, 2, 3].map(at);
  /** @type {(holds: unknown, ...values: unknown[]) => void} */
  const assert = (holds, ...values) => {
    if (!holds) error("Assertion failed:", format(values));
  };
  return { debug, trace: debug, log: info, info, dir: info, table: info, warn, error, assert };
}
