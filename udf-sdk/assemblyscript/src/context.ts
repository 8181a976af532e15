import { Attr, Flag } from "./abi";
import { copyBytes } from "./buffer";
import { Header, readHeaders } from "./headers";
import { input } from "./input";

/** A window of time, in epoch milliseconds. */
export class Window {
  constructor(
    public readonly start: i64,
    /** The first time that is not in it. */
    public readonly end: i64,
    /** How often this key's window has fired before. */
    public readonly firing: i32,
  ) {}
}

class Context {
  /** The key as text, which is empty if there is none. */
  get key(): string {
    return input.keyText();
  }

  /** The key's exact bytes. */
  get keyBytes(): Uint8Array {
    return copyBytes(input.key, input.keySize);
  }

  get hasKey(): bool {
    return input.hasKey;
  }

  /** The key that the record had before the step's `key_by` replaced it. */
  get previousKey(): string | null {
    const attribute = input.attribute(Attr.PreviousKey);
    return attribute ? attribute.text : null;
  }

  /** The timestamp in epoch milliseconds, which is 0 if there is none. */
  get time(): i64 {
    return input.time();
  }

  get hasTime(): bool {
    return input.has(Flag.Time);
  }

  /** The window, in an aggregate's `result` or for a record that a window produced. */
  get window(): Window | null {
    const attribute = input.attribute(Attr.Window);
    if (!attribute) return null;
    const body = attribute.body;
    return new Window(load<i64>(body), load<i64>(body, 8), load<i32>(body, 16));
  }

  /** A copy of the record's headers, in their order. */
  get headers(): Header[] {
    return readHeaders();
  }

  /** Which entry of the step's `input` list the record came by, counting from 0. */
  get inputIndex(): i32 {
    const attribute = input.attribute(Attr.UnionInput);
    return attribute ? load<i32>(attribute.body) : 0;
  }

  /** In a `process` function, how far event time has come. At first it is `i64.MIN_VALUE`. */
  get watermark(): i64 {
    return input.watermark;
  }

  /** In a `process` function, the processing time that timers are measured against. */
  get processingTime(): i64 {
    return input.processingTime;
  }
}

/** What is known of the record, timer or accumulator in hand, beside its value. */
export const context = new Context();
