// Requests on named states, and their answers.

/** @import { Binary } from "./binary.js" */
import { toBytes } from "./binary.js";
import { Frames } from "./frames.js";

export const GET = 0;
export const PUT = 1;
export const REMOVE = 2;
export const COUNT = 3;
export const CLEAR = 4;
export const APPEND = 5;
export const RANGE = 6;
export const TRIM = 7;
export const SCAN = 8;

export const WRITES = [PUT, REMOVE, CLEAR, APPEND, TRIM];

/** Where a `SCAN` begins. */
export const FROM_START = "\0";
export const FROM_KEY = "\x01";
export const AFTER_KEY = "\x02";

/** Added to a state's index: that of the accumulator which a `MERGE` frame brings. */
export const MERGED = 128;

export const MAX_MAP_KEY = 32 * 1024;

const { fromCharCode } = String;

/** @type {(code: number, state: number, input: number, body: Binary) => Uint8Array} */
export function encodeRequest(code, state, input, body) {
  return toBytes(fromCharCode(code, state, input & 255, input >> 8) + body);
}

/** A cursor over an answer. A type reads the item in hand as it does a frame's value. */
export class Answer extends Frames {
  /** Moves to the next item of a `RANGE`, or the next key or value of a `SCAN`. */
  nextItem() {
    this.valueAt = this.valueEnd + 4;
    this.valueEnd = this.valueAt + this.view.getUint32(this.valueEnd, true);
    return this;
  }

  /** Moves to the value that a `GET` found. */
  found() {
    this.valueAt = 1;
    this.valueEnd = this.size;
    return this;
  }
}
