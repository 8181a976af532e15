// Checks the syntax of JSON in UTF-8. A step that returns false leaves `at` where the text is wrong.

import { reject } from "../reject";
import { Char, ESCAPES, hexValue, indexOfChar, isDigit, isSpace } from "./char";

export const MAX_DEPTH = 128;

let at: usize = 0;
let end: usize = 0;
let isTooDeep = false;

/** Whether the bytes are one value, which is `depth` levels inside another. If not, it rejects. */
export function checkSyntax(start: usize, size: usize, depth: i32, subject: string): bool {
  at = start;
  end = start + size;
  isTooDeep = false;
  if (value(depth)) {
    spaces();
    if (at == end) return true;
  }
  if (isTooDeep) rejectDepth(subject);
  else reject(`${subject} is not JSON, at byte ${at - start + 1}`);
  return false;
}

export function rejectDepth(subject: string): void {
  reject(`${subject} is nested more than ${MAX_DEPTH} deep`);
}

/** Where the value at `start` ends, in text that has been checked. */
export function endOfValue(start: usize, endOfText: usize): usize {
  at = start;
  end = endOfText;
  value(0);
  return at;
}

function value(depth: i32): bool {
  spaces();
  if (take(Char.Quote)) return restOfString();
  if (take(Char.OpenBrace)) return mayNest(depth) && restOfObject(depth + 1);
  if (take(Char.OpenBracket)) return mayNest(depth) && restOfArray(depth + 1);
  if (peek() == Char.LowerT) return word("true");
  if (peek() == Char.LowerF) return word("false");
  if (peek() == Char.LowerN) return word("null");
  return number();
}

function mayNest(depth: i32): bool {
  isTooDeep = depth >= MAX_DEPTH;
  return !isTooDeep;
}

function restOfObject(depth: i32): bool {
  if (token(Char.CloseBrace)) return true;
  do {
    if (!token(Char.Quote) || !restOfString() || !token(Char.Colon) || !value(depth)) return false;
  } while (token(Char.Comma));
  return token(Char.CloseBrace);
}

function restOfArray(depth: i32): bool {
  if (token(Char.CloseBracket)) return true;
  do {
    if (!value(depth)) return false;
  } while (token(Char.Comma));
  return token(Char.CloseBracket);
}

function restOfString(): bool {
  while (peek() >= Char.Space) {
    const char = load<u8>(at++);
    if (char == Char.Quote) return true;
    if (char == Char.Backslash && !restOfEscape()) return false;
  }
  return false;
}

function restOfEscape(): bool {
  if (!take(Char.LowerU)) return indexOfChar(ESCAPES, peek()) >= 0 && take(peek());
  for (let i = 0; i < 4; i++, at++) {
    if (hexValue(peek()) < 0) return false;
  }
  return true;
}

function number(): bool {
  take(Char.Minus);
  if (!take(Char.Zero) && !digits()) return false;
  if (take(Char.Dot) && !digits()) return false;
  if (!take(Char.LowerE) && !take(Char.UpperE)) return true;
  if (!take(Char.Plus)) take(Char.Minus);
  return digits();
}

function digits(): bool {
  const start = at;
  while (isDigit(peek())) at++;
  return at > start;
}

function word(expected: string): bool {
  for (let i = 0; i < expected.length; i++) {
    if (!take(expected.charCodeAt(i))) return false;
  }
  return true;
}

function token(expected: Char): bool {
  spaces();
  return take(expected);
}

function spaces(): void {
  while (isSpace(peek())) at++;
}

function take(expected: i32): bool {
  if (peek() != expected) return false;
  at++;
  return true;
}

function peek(): i32 {
  return at < end ? i32(load<u8>(at)) : -1;
}
