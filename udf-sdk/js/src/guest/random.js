/**
 * Returns the generator xoshiro128**, as a `Math.random`, for these 16 bytes.
 * @type {(seed: Uint8Array) => () => number}
 */
export function seededRandom(seed) {
  let [a, b, c, d] = new Int32Array(seed.slice().buffer);
  // A state of all zeros would stay so.
  a |= 1;
  const next = () => {
    const scaled = Math.imul(b, 5);
    const result = Math.imul((scaled << 7) | (scaled >>> 25), 9);
    const shifted = b << 9;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = (d << 11) | (d >>> 21);
    return result;
  };
  return () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
}
