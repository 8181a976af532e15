// JSON strings in UTF-8.

import { ByteBuffer, Text } from "../buffer";
import { Char, ESCAPED, ESCAPES, hexValue, indexOfChar } from "./char";

/** The text that a checked JSON string stands for. Its bytes include the quotes. */
export function unquote(start: usize, end: usize): string {
  const text = String.UTF8.decodeUnsafe(start + 1, end - start - 2);
  let from = indexOfChar(text, Char.Backslash) < 0 ? text.length : 0;
  // No escape is shorter than what it stands for, so the new string is rewritten in place.
  let length = from;
  while (from < text.length) {
    let unit = text.charCodeAt(from++);
    if (unit == Char.Backslash) {
      const escape = text.charCodeAt(from++);
      if (escape == Char.LowerU) {
        unit = 0;
        for (let i = 0; i < 4; i++) unit = (unit << 4) | hexValue(text.charCodeAt(from++));
      } else {
        unit = ESCAPED.charCodeAt(indexOfChar(ESCAPES, escape));
      }
    }
    store<u16>(changetype<usize>(text) + 2 * length++, unit);
  }
  return text.substring(0, length);
}

export function putQuoted(out: ByteBuffer, text: string): void {
  out.put<u8>(u8(Char.Quote));
  let from = 0;
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit >= Char.Space && unit != Char.Quote && unit != Char.Backslash) continue;
    out.putText(changetype<Text>(text.substring(from, at) + escapeOf(unit)));
    from = at + 1;
  }
  out.putText(changetype<Text>(text.substring(from)));
  out.put<u8>(u8(Char.Quote));
}

function escapeOf(unit: i32): string {
  const index = indexOfChar(ESCAPED, unit);
  return "\\" + (index >= 0 ? ESCAPES.charAt(index) : "u" + unit.toString(16).padStart(4, "0"));
}
