import { ByteBuffer, utf8 } from "../buffer";
import { isRejected } from "../reject";
import { Char } from "./char";
import { parseJson } from "./reader";
import { writeJson } from "./writer";

const scratch = new ByteBuffer();

/** Any JSON value, as its text. So its numbers keep every digit. */
export class Json {
  constructor(public readonly text: string) {}

  /** The JSON of a value. If it has none, as NaN does, this rejects the record. */
  static from<T>(value: T): Json {
    scratch.size = 0;
    writeJson<T>(scratch, value);
    return new Json(isRejected() ? "null" : String.UTF8.decodeUnsafe(scratch.start, scratch.size));
  }

  /** Reads it as a `T`. If it is none, this rejects the record and returns an empty `T`. */
  to<T>(subject: string = "the value"): T {
    const bytes = utf8(this.text);
    return parseJson<T>(changetype<usize>(bytes), bytes.byteLength, subject);
  }

  /** One of `object`, `array`, `string`, `number`, `boolean` and `null`. */
  get kind(): string {
    return kindOf(this.text.trimStart().charCodeAt(0));
  }
}

/** The kind of the value that starts with this character. */
export function kindOf(first: i32): string {
  if (first == Char.OpenBrace) return "object";
  if (first == Char.OpenBracket) return "array";
  if (first == Char.Quote) return "string";
  if (first == Char.LowerT || first == Char.LowerF) return "boolean";
  return first == Char.LowerN ? "null" : "number";
}
