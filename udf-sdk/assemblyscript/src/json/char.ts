// The characters of JSON's syntax. AssemblyScript has no literals for them.

export const enum Char {
  Tab = 0x09,
  LineFeed = 0x0a,
  Return = 0x0d,
  Space = 0x20,
  Quote = 0x22,
  Plus = 0x2b,
  Comma = 0x2c,
  Minus = 0x2d,
  Dot = 0x2e,
  Zero = 0x30,
  Colon = 0x3a,
  UpperE = 0x45,
  OpenBracket = 0x5b,
  Backslash = 0x5c,
  CloseBracket = 0x5d,
  LowerA = 0x61,
  LowerE = 0x65,
  LowerF = 0x66,
  LowerN = 0x6e,
  LowerT = 0x74,
  LowerU = 0x75,
  OpenBrace = 0x7b,
  CloseBrace = 0x7d,
}

/** What may follow a backslash, apart from `u`, and what each of those stands for. */
export const ESCAPES = '"\\/bfnrt';
export const ESCAPED = '"\\/\b\f\n\r\t';

export function isSpace(char: i32): bool {
  return char == Char.Space || char == Char.LineFeed || char == Char.Return || char == Char.Tab;
}

export function isDigit(char: i32): bool {
  return u32(char - Char.Zero) < 10;
}

/** The value of a hexadecimal digit, or -1. */
export function hexValue(char: i32): i32 {
  if (isDigit(char)) return char - Char.Zero;
  const letter = (char | 0x20) - Char.LowerA;
  return u32(letter) < 6 ? letter + 10 : -1;
}

export function indexOfChar(set: string, char: i32): i32 {
  let index = set.length - 1;
  while (index >= 0 && set.charCodeAt(index) != char) index--;
  return index;
}
