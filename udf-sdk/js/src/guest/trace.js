// Stacks that name the user's files, not the bundle.

/**
 * Where the bundle's code came from. Each of its lines has a string of `COLUMN,FILE,LINE` spans,
 * joined by spaces. A file of -1 is the SDK's or the bundler's.
 * @typedef {{ files: string[], lines: string[] }} Origins
 */

/** componentize-qjs gives the bundle this name. */
const FRAME = /^\s*at (?:(.*) \()?componentize-qjs:user\.js:(\d+):(\d+)\)?$/;

/** @type {(origins: Origins, line: number, column: number) => string | undefined} */
function locate({ files, lines }, line, column) {
  const spans = (lines[line - 1] ?? "").split(" ").map((span) => span.split(",").map(Number));
  const [, file, original] = spans.findLast(([start]) => start < column) ?? spans[0];
  return files[file] && `${files[file]}:${original}`;
}

/**
 * The frames of a QuickJS stack that are in the user's code or its dependencies.
 * @type {(stack: string, origins: Origins) => string[]}
 */
export function userFrames(stack, origins) {
  return stack.split("\n").flatMap((frame) => {
    const [, name, line, column] = FRAME.exec(frame) ?? [];
    const place = line && locate(origins, Number(line), Number(column));
    if (!place) return [];
    return `${name ?? "<anonymous>"} at ${place}`;
  });
}
