/** @import { Binary } from "./binary.js" */
import { ATTRS, HEAD_SIZE, KEY, NULL, STATE, TIME } from "./abi.js";
import { fromBytes } from "./binary.js";

/** The tag of no frame, past the last one. */
export const END = -1;

/** A cursor over a call's frames. Moving it allocates nothing. */
export class Frames {
  tag = END;
  flags = 0;
  index = -1;
  /** Where the frame in hand is. `key`, `time` and `attributes` need no more than this. */
  at = 0;
  valueAt = 0;
  valueEnd = 0;
  end = 0;
  /** Where the `STATE` frame of the run in hand is, in a keyed call. */
  runAt = -1;
  /** @type {Binary | undefined} Made at the first need, which a fold of numbers never has. */
  binary = undefined;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.size = bytes.length;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Moves to the next frame, and returns its tag. */
  next() {
    const { end: at, view, bytes } = this;
    if (at >= this.size) return (this.tag = END);
    const flags = (this.flags = bytes[at + 1]);
    const valueAt = (this.valueAt =
      at + (flags & TIME ? HEAD_SIZE + 8 : HEAD_SIZE) + view.getUint32(at + 4, true));
    const valueEnd = (this.valueEnd = valueAt + view.getUint32(at + 8, true));
    this.end = flags & ATTRS ? valueEnd + 4 + view.getUint32(valueEnd, true) : valueEnd;
    this.at = at;
    this.index++;
    return (this.tag = bytes[at]);
  }

  /**
   * Moves to the frame that starts at `at`.
   * @param {number} at
   * @param {number} index
   */
  moveTo(at, index) {
    this.end = at;
    this.index = index - 1;
    this.next();
    return this;
  }

  /** Whether the run ends with the frame in hand. */
  endsRun() {
    return this.end >= this.size || this.bytes[this.end] === STATE;
  }

  /**
   * @param {number} from
   * @param {number} to
   * @returns {Binary}
   */
  slice(from, to) {
    return (this.binary ??= fromBytes(this.bytes)).slice(from, to);
  }

  /** The key of the run in hand, or else of the frame. */
  key() {
    const at = this.runAt < 0 ? this.at : this.runAt;
    const flags = this.bytes[at + 1];
    if (!(flags & KEY)) return null;
    const from = at + HEAD_SIZE + (flags & TIME ? 8 : 0);
    const to = from + this.view.getUint32(at + 4, true);
    // An `OPEN` call may hold large files, which are not worth converting for their names.
    return this.binary?.slice(from, to) ?? fromBytes(this.bytes.subarray(from, to));
  }

  value() {
    return this.flags & NULL ? null : this.slice(this.valueAt, this.valueEnd);
  }

  valueBytes() {
    return this.bytes.slice(this.valueAt, this.valueEnd);
  }

  /** The value, for a frame whose value is an `i64`. */
  number() {
    return Number(this.view.getBigInt64(this.valueAt, true));
  }

  time() {
    return this.bytes[this.at + 1] & TIME ? this.view.getBigInt64(this.at + HEAD_SIZE, true) : null;
  }

  /** @returns {[tag: number, body: Binary][]} */
  attributes() {
    /** @type {[number, Binary][]} */
    const found = [];
    this.moveTo(this.at, this.index);
    for (let at = this.valueEnd + 4; at < this.end;) {
      const end = at + 5 + this.view.getUint32(at + 1, true);
      found.push([this.bytes[at], this.slice(at + 5, end)]);
      at = end;
    }
    return found;
  }
}
