/** A function that gives whole numbers below its argument, the same on every run. */
export function seeded() {
  let seed = 1;
  return (bound) => (seed = (seed * 48271) % 0x7fffffff) % bound;
}

/** Strings of up to `most` of the pieces. */
export function samples(count, most, pieces) {
  const below = seeded();
  const sample = () => Array.from({ length: below(most + 1) }, () => pieces[below(pieces.length)]);
  return Array.from({ length: count }, () => sample().join(""));
}

export const texts = samples(2000, 12, [...'abcdefgh "\\\n\0\x1f\x7f\x80é\u0100€😀\ufeff']);
