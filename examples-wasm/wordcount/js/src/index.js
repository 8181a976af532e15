// @ts-check
// Splits lines into words, and adds up counts. A job calls each function by its export's name.

import { bool, flatMap, i64, optional, reduce, text } from "wasmill";

const WORD = /[^ \t\n\f\r]+/g;

export const split = flatMap(
  { input: text, output: i64, config: { lowercase: optional(bool, false) } },
  (line, out, { config }) => {
    const words = (config.lowercase ? line.toLowerCase() : line).match(WORD) ?? [];
    for (const word of words) out.emitKeyed(word, 1);
  },
);

export const add = reduce({ type: i64, associative: true }, (total, next) => total + next);
