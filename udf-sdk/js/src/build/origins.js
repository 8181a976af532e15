/** @import { Origins } from "../guest/trace.js" */
import { SourceMap } from "node:module";
import { unescape } from "node:querystring";

/**
 * Boils a source map down to files and lines, in a form that a guest reads without decoding it all.
 * @param {string} code
 * @param {string} map
 * @param {(source: string) => boolean} hidden Whether to leave a file out of stacks.
 * @returns {Origins}
 */
export function originsOf(code, map, hidden) {
  const payload = JSON.parse(map);
  // A source map names files by URL.
  payload.sources = payload.sources.map((/** @type {string} */ source) => unescape(source));
  const sourceMap = new SourceMap(payload);
  /** @type {string[]} */
  const files = payload.sources.filter((/** @type {string} */ source) => !hidden(source));
  const numbers = new Map(files.map((file, number) => [file, number]));

  const lines = code.split("\n").map((text, line) => {
    const spans = [];
    let last;
    for (const { index: column } of text.matchAll(/[\w$]+|\S/g)) {
      const entry = sourceMap.findEntry(line, column);
      // The nearest entry may be on an earlier line, which says nothing about this one.
      if (!("generatedLine" in entry) || entry.generatedLine !== line) continue;
      const file = numbers.get(entry.originalSource);
      const place = file === undefined ? "-1" : `${file},${entry.originalLine + 1}`;
      if (place !== last) spans.push(`${column},${place}`);
      last = place;
    }
    return spans.join(" ");
  });
  return { files, lines };
}
