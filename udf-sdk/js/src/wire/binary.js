// Bytes are handled as "binary strings", with one character for each byte. QuickJS slices, joins
// and converts those in native code, which is some fifty times as fast as a loop over an array.

/** @typedef {string} Binary */

// Node 20 lacks the base64 methods, and QuickJS lacks `Buffer`.
const hasBase64 = "fromBase64" in Uint8Array;

/** @type {(bytes: Uint8Array) => Binary} */
export const fromBytes = hasBase64
  ? (bytes) => atob(bytes.toBase64())
  : (bytes) => Buffer.from(bytes).toString("latin1");

/** @type {(binary: Binary) => Uint8Array} */
export const toBytes = hasBase64
  ? (binary) => Uint8Array.fromBase64(btoa(binary))
  : (binary) => new Uint8Array(Buffer.from(binary, "latin1"));

const NOT_ASCII = /[\x80-\uffff]/;

/** @type {(text: string) => Binary} */
export function encodeUtf8(text) {
  // Starting a search takes longer than escaping a few characters.
  if (text.length > 24 && !NOT_ASCII.test(text)) return text;
  try {
    const escaped = encodeURIComponent(text);
    return escaped === text ? text : unescape(escaped);
  } catch (error) {
    if (!(error instanceof URIError)) throw error;
    throw new TypeError("the text has half of a surrogate pair, which UTF-8 cannot hold");
  }
}

/** @type {(binary: Binary) => string} */
export function decodeUtf8(binary) {
  if (!NOT_ASCII.test(binary)) return binary;
  try {
    return decodeURIComponent(escape(binary));
  } catch (error) {
    if (!(error instanceof URIError)) throw error;
    throw new TypeError("the bytes are not valid UTF-8");
  }
}

const TAIL = "[\\x80-\\xbf]";
const START_OF_3 = `(?:\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef]${TAIL})`;
const START_OF_4 = `(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3]${TAIL})`;
const WHOLE = `[\\xc2-\\xdf]${TAIL}|${START_OF_3}${TAIL}|${START_OF_4}${TAIL}{2}`;
const PARTIAL = `${START_OF_4}${TAIL}?|${START_OF_3}`;
const SEQUENCE = new RegExp(`(${WHOLE})|${PARTIAL}|[\\x80-\\xff]`, "g");
const UNFINISHED = new RegExp(`(?:${PARTIAL}|[\\xc2-\\xf4])$`);

/**
 * Decodes with U+FFFD for whatever is not UTF-8.
 * @type {(binary: Binary) => string}
 */
export function decodeLossy(binary) {
  try {
    return decodeUtf8(binary);
  } catch {
    return decodeUtf8(binary.replace(SEQUENCE, (_, whole) => whole ?? "\xef\xbf\xbd"));
  }
}

/**
 * The bytes at the end that start a character and do not finish it.
 * @type {(binary: Binary) => Binary}
 */
export function unfinished(binary) {
  return UNFINISHED.exec(binary.slice(-3))?.[0] ?? "";
}
