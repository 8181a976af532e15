/** @import { Binary } from "./binary.js" */
/** @import { Frames } from "./frames.js" */
import { reason } from "../errors.js";
import { ATTRS, ERROR, HEAD_SIZE, KEY, NULL, TIME } from "./abi.js";
import { encodeUtf8, fromBytes, toBytes } from "./binary.js";
import { encodeU32 } from "./numbers.js";

const { fromCharCode } = String;

/** The host keeps no more of an error's text than this. */
const ERROR_LENGTH = 8192;

/**
 * What the SDK needs from its surroundings: the real host, or a unit test.
 * @typedef {object} Host
 * @property {(reason: string) => never} fail Voids the call.
 * @property {(request: Uint8Array) => Uint8Array} state Answers a request on a named state.
 * @property {(thrown: unknown) => string} trace Hears of a failure, and gives its traceback.
 */

/** @type {(text: string) => Binary} */
function encodeMessage(text) {
  return encodeUtf8(text.slice(0, ERROR_LENGTH).toWellFormed());
}

/** Frames in the making, as pieces that are joined once. */
export class Reply {
  /** @type {Binary[]} */
  pieces = [];
  size = 0;
  limit = Infinity;
  /** The index of the input that is being answered, and how large the reply was before it. */
  input = 0;
  piecesBefore = 0;
  sizeBefore = 0;

  /** @param {Host} host */
  constructor(host) {
    this.host = host;
  }

  /**
   * Turns to an input.
   * @param {number} input
   */
  begin(input) {
    this.input = input;
    this.piecesBefore = this.pieces.length;
    this.sizeBefore = this.size;
  }

  /**
   * Writes a frame that has no timestamp or attributes. This is the hot path.
   * @param {number} tag
   * @param {number} flags
   * @param {Binary} key
   * @param {Binary | null} value
   */
  short(tag, flags, key, value) {
    if (value === null || (key.length | value.length) > 255) {
      return this.frame(tag, flags, "", key, value, "");
    }
    const { input } = this;
    const head = fromCharCode(
      tag,
      flags,
      input & 255,
      input >> 8,
      key.length,
      0,
      0,
      0,
      value.length,
      0,
      0,
      0,
    );
    this.pieces.push(head, key, value);
    if ((this.size += HEAD_SIZE + key.length + value.length) > this.limit) this.overflow();
  }

  /**
   * Writes any frame. `flags` need not have `NULL`, `TIME` or `ATTRS`, which the parts imply.
   * @param {number} tag
   * @param {number} flags
   * @param {Binary} time
   * @param {Binary} key
   * @param {Binary | null} value
   * @param {Binary} attributes
   */
  frame(tag, flags, time, key, value, attributes) {
    flags |= (value === null ? NULL : 0) | (time ? TIME : 0) | (attributes ? ATTRS : 0);
    value ??= "";
    const tail = attributes && encodeU32(attributes.length) + attributes;
    const head = this.opening(tag, flags);
    this.pieces.push(head, encodeU32(key.length), encodeU32(value.length), time, key, value, tail);
    if (
      (this.size += HEAD_SIZE + time.length + key.length + value.length + tail.length) > this.limit
    )
      this.overflow();
  }

  /**
   * Passes on the frame in hand with its headers, as a filter does.
   * @param {Frames} frames
   */
  forward(frames) {
    this.pieces.push(
      this.opening(frames.tag, frames.flags),
      frames.slice(frames.at + 4, frames.end),
    );
    if ((this.size += frames.end - frames.at) > this.limit) this.overflow();
  }

  /**
   * Writes frames that are ready as bytes.
   * @param {Uint8Array} frames
   */
  append(frames) {
    this.pieces.push(fromBytes(frames));
    if ((this.size += frames.length) > this.limit) this.overflow();
  }

  /**
   * Takes back the empty frames at these places in `pieces`, and puts one where the first was.
   * @param {number[]} places
   * @param {number} input
   * @param {number} tag
   * @param {Binary} value
   */
  replace(places, input, tag, value) {
    for (const place of places) this.pieces[place] = "";
    const head =
      fromCharCode(tag, 0, input & 255, input >> 8) + encodeU32(0) + encodeU32(value.length);
    this.pieces[places[0]] = head + value;
    this.size += value.length - HEAD_SIZE * (places.length - 1);
    if (this.size > this.limit) this.overflow();
  }

  /**
   * Takes back the answers to the input in hand, and fails it.
   * @param {unknown} thrown
   */
  error(thrown) {
    this.pieces.length = this.piecesBefore;
    this.size = this.sizeBefore;
    const trace = this.host.trace(thrown);
    const line = reason(thrown)
      .slice(0, ERROR_LENGTH)
      .split("\n")
      .map((part) => part.trim())
      .join(" ");
    this.short(ERROR, trace ? KEY : 0, encodeMessage(trace), encodeMessage(line));
  }

  /** Returns the bytes, and starts afresh. */
  finish() {
    const binary = this.pieces.join("");
    this.pieces.length = this.size = 0;
    this.begin(0);
    return toBytes(binary);
  }

  /**
   * @param {number} tag
   * @param {number} flags
   */
  opening(tag, flags) {
    return fromCharCode(tag, flags, this.input & 255, this.input >> 8);
  }

  overflow() {
    const mebibytes = this.limit / 2 ** 20;
    const limit = Number.isInteger(mebibytes) ? `${mebibytes}MiB` : `${this.limit} bytes`;
    this.host.fail(`the record's output passed the \`max_output\` limit of ${limit}`);
  }
}
