/** @import { Binary } from "../wire/binary.js" */
/** @import { Frames } from "../wire/frames.js" */
import { mismatch } from "../errors.js";

/**
 * What stands behind a public `Type`. Each function throws if its argument does not fit.
 * @typedef {object} Codec
 * @property {"text" | "json" | "i64" | "f64" | "bytes"} valueType
 * @property {boolean} [nullable]
 * @property {boolean} [integers] Whether it has an i64 in it, for which `1.0` is not `1`.
 * @property {(frames: Frames) => unknown} read Reads the value of the frame in hand.
 * @property {(binary: Binary) => unknown} decode
 * @property {(value: unknown) => Binary | null} encode
 * @property {(value: unknown) => unknown} check A quick check of an accumulator between two steps.
 * @property {(value: unknown) => unknown} copy Gives what `fromJson` would after `toJson`, without the
 *   text. It may also throw for a value that fits, if only the text can tell what becomes of it.
 * @property {(parsed: unknown, marked: boolean) => unknown} fromJson See `parseJson` for `marked`.
 * @property {(value: unknown) => string} toJson
 */

/** @type {WeakSet<object>} */
const codecs = new WeakSet();

export function nullValue() {
  return new TypeError("the value is null; declare its type with `nullable` to accept that");
}

/**
 * Makes a type. The result is typed by its caller, as only declarations describe the public side.
 * @type {(parts: Omit<Codec, "read"> & Partial<Codec>) => never}
 */
export function defineType(parts) {
  const { decode } = parts;
  /** @type {Codec} */
  const codec = {
    read(frames) {
      const value = frames.value();
      if (value === null) throw nullValue();
      return decode(value);
    },
    ...parts,
  };
  codecs.add(codec);
  return /** @type {never} */ (codec);
}

/** @type {(type: unknown) => type is Codec} */
export function isType(type) {
  return codecs.has(/** @type {object} */ (type));
}

/** @type {(type: unknown, what: string) => Codec} */
export function codecOf(type, what) {
  if (isType(type)) return type;
  throw mismatch(`a type such as \`text\` or \`object({ ... })\` as ${what}`, type);
}
