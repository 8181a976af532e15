// Splits lines into words, and adds up counts.

import { Collector, flatMap, reduce } from "../sdk";

let lowercase = false;

flatMap<string, i64>("split", split).open((config) => {
  lowercase = config.get<bool>("lowercase", false);
});

reduce<i64>("add", (total, next) => total + next).associative();

function split(line: string, out: Collector<i64>): void {
  const text = lowercase ? line.toLowerCase() : line;
  let start = 0;
  for (let end = 0; end <= text.length; end++) {
    if (end < text.length && !isSpace(text.charCodeAt(end))) continue;
    if (end > start) out.emitKeyed(text.substring(start, end), 1);
    start = end + 1;
  }
}

/** Space, tab, line feed, form feed or carriage return. */
function isSpace(code: i32): bool {
  return code == 32 || code == 9 || code == 10 || code == 12 || code == 13;
}
