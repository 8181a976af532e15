// The Encoding standard's two classes, for UTF-8.

import {
  decodeLossy,
  decodeUtf8,
  encodeUtf8,
  fromBytes,
  toBytes,
  unfinished,
} from "../wire/binary.js";

const LABEL = /^\s*(utf-?8|unicode-1-1-utf-8)\s*$/i;

/** @type {(source: ArrayBufferLike | ArrayBufferView) => Uint8Array} */
export function bytesOf(source) {
  if (ArrayBuffer.isView(source))
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer || source instanceof SharedArrayBuffer)
    return new Uint8Array(source);
  throw new TypeError("expected an ArrayBuffer or a view of one");
}

export class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    return toBytes(encodeUtf8(String(text).toWellFormed()));
  }

  /**
   * @param {string} text
   * @param {Uint8Array} target
   */
  encodeInto(text, target) {
    const fitting = encodeUtf8(String(text).toWellFormed()).slice(0, target.length);
    const whole = fitting.slice(0, fitting.length - unfinished(fitting).length);
    target.set(toBytes(whole));
    return { read: decodeUtf8(whole).length, written: whole.length };
  }
}

export class TextDecoder {
  encoding = "utf-8";
  /** The start of a character that the last chunk of a stream did not finish. */
  #pending = "";
  #started = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!LABEL.test(label)) throw new RangeError(`a module can decode only UTF-8, not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  /** @param {ArrayBufferLike | ArrayBufferView} source */
  decode(source = new Uint8Array(), { stream = false } = {}) {
    const binary = this.#pending + fromBytes(bytesOf(source));
    const started = this.#started;
    this.#pending = stream ? unfinished(binary) : "";
    const whole = binary.slice(0, binary.length - this.#pending.length);
    this.#started = stream && (started || whole !== "");
    const text = this.fatal ? decodeUtf8(whole) : decodeLossy(whole);
    return !started && !this.ignoreBOM && text.startsWith("\ufeff") ? text.slice(1) : text;
  }
}
