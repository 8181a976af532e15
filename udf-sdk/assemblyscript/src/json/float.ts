// Reads a JSON number as the nearest f64. The standard `parseFloat` is often off in the last bit,
// which would make a state change each time that it is written and read.

import { Char, isDigit } from "./char";
import { Natural } from "./natural";

// The midpoint between two floats has at most 768 digits. Any further ones only break a tie.
const MAX_DIGITS = 768;
// So many fit in a u64.
const LEADING_DIGITS = 19;
// The largest power of ten that an f64 holds exactly.
const EXACT_POWER = 22;

const FRACTION_BITS = 52;
const INFINITY_BITS: u64 = u64(0x7ff) << FRACTION_BITS;

const digits = new Natural();
const left = new Natural();
const right = new Natural();

/** The checked number in these bytes. One that is too large is infinite. */
export function parseF64(start: usize, end: usize): f64 {
  if (load<u8>(start) == Char.Minus) return -parseF64(start + 1, end);

  // The number is `digits`, of which there are `count`, times ten to the power of `exponent`.
  let count = 0;
  let exponent: i64 = 0;
  let leading: u64 = 0;
  let isFraction = false;
  let at = start;
  digits.set(0);
  for (; at < end && (load<u8>(at) | 0x20) != Char.LowerE; at++) {
    if (load<u8>(at) == Char.Dot) {
      isFraction = true;
      continue;
    }
    const digit = u32(load<u8>(at) - Char.Zero);
    if (isFraction) exponent--;
    if (count > MAX_DIGITS || (count == MAX_DIGITS && digit == 0)) {
      exponent++;
    } else if (count > 0 || digit > 0) {
      if (count++ < LEADING_DIGITS) leading = leading * 10 + digit;
      digits.multiplyAndAdd(10, count > MAX_DIGITS ? 1 : digit);
    }
  }
  if (at < end) exponent += parseExponent(at + 1, end);

  if (count == 0 || count + exponent < -324) return 0;
  if (count + exponent > 309) return Infinity;
  const estimate = scale(f64(leading), i32(exponent) + max(count - LEADING_DIGITS, 0));
  // With exact operands there was only one rounding.
  if (leading <= u64(F64.MAX_SAFE_INTEGER) && abs(exponent) <= EXACT_POWER) return estimate;
  return refine(estimate, i32(exponent));
}

function parseExponent(start: usize, end: usize): i64 {
  let magnitude: i64 = 0;
  for (let at = isDigit(load<u8>(start)) ? start : start + 1; at < end; at++) {
    magnitude = min(magnitude * 10 + load<u8>(at) - Char.Zero, i64(u32.MAX_VALUE));
  }
  return load<u8>(start) == Char.Minus ? -magnitude : magnitude;
}

/** Multiplies by a power of ten, to within a few floats. */
function scale(number: f64, exponent: i32): f64 {
  for (let rest = abs(exponent); rest > 0; rest -= EXACT_POWER) {
    let power: f64 = 1;
    for (let i = min(rest, EXACT_POWER); i > 0; i--) power *= 10;
    number = exponent < 0 ? number / power : number * power;
  }
  return number;
}

/** Steps from the estimate to the nearest float. Positive floats are in the order of their bits. */
function refine(estimate: f64, exponent: i32): f64 {
  let bits = reinterpret<u64>(estimate);
  while (bits < INFINITY_BITS && roundsAbove(bits, exponent)) bits++;
  while (bits > 0 && !roundsAbove(bits - 1, exponent)) bits--;
  return reinterpret<f64>(bits);
}

/** Compares the number with the midpoint between this float and the next. A tie goes to the even. */
function roundsAbove(bits: u64, exponent: i32): bool {
  const biased = max(i32(bits >> FRACTION_BITS), 1);
  const significand = bits - (u64(biased - 1) << FRACTION_BITS);
  const twos = exponent - (biased - 1076);
  left.copy(digits);
  right.set(2 * significand + 1);
  (exponent > 0 ? left : right).multiplyByPower(5, abs(exponent));
  (twos > 0 ? left : right).multiplyByPower(2, abs(twos));
  const order = left.compare(right);
  return order > 0 || (order == 0 && (bits & 1) == 1);
}
