// The parts of a frame beside its value: keys, attributes and timers.

/** @import { Clock, EmitOptions, Header, Timer, Window } from "../../types/index.js" */
/** @import { Binary } from "./binary.js" */
/** @import { Frames } from "./frames.js" */
import { mismatch } from "../errors.js";
import { HEADER, MAX_TIMER_TAG, NULL_HEADER } from "./abi.js";
import { decodeLossy, encodeUtf8, fromBytes, toBytes } from "./binary.js";
import { encodeU32, exactTime, viewOf } from "./numbers.js";

/** @type {Clock[]} */
const CLOCKS = ["event", "processing"];

/** @type {(name: unknown, what: string) => Binary} */
export function encodeName(name, what) {
  if (typeof name === "string") return encodeUtf8(name);
  if (name instanceof Uint8Array) return fromBytes(name);
  throw mismatch(`a string or a Uint8Array as ${what}`, name);
}

/** @type {(tag: number, body: Binary) => Binary} */
export function encodeAttribute(tag, body) {
  return String.fromCharCode(tag) + encodeU32(body.length) + body;
}

/** @type {(headers: NonNullable<EmitOptions["headers"]>) => Binary} */
export function encodeHeaders(headers) {
  let attributes = "";
  for (const header of headers) {
    const name = encodeName(header.name, "a header's name");
    attributes +=
      header.value === null
        ? encodeAttribute(NULL_HEADER, name)
        : encodeAttribute(
            HEADER,
            encodeU32(name.length) + name + encodeName(header.value, "a header's value"),
          );
  }
  return attributes;
}

/** @type {(frames: Frames) => Header[]} */
export function readHeaders(frames) {
  /** @type {Header[]} */
  const headers = [];
  for (const [tag, body] of frames.attributes()) {
    if (tag === NULL_HEADER) headers.push({ name: decodeLossy(body), value: null });
    if (tag !== HEADER) continue;
    const split = 4 + viewOf(body.slice(0, 4)).getUint32(0, true);
    headers.push({ name: decodeLossy(body.slice(4, split)), value: toBytes(body.slice(split)) });
  }
  return headers;
}

/** @type {(body: Binary) => Window} */
export function decodeWindow(body) {
  const view = viewOf(body);
  return {
    start: exactTime(view.getBigInt64(0, true)),
    end: exactTime(view.getBigInt64(8, true)),
    firing: view.getUint32(16, true),
  };
}

/**
 * The value of a timer's frame.
 * @type {(clock: Clock, tag: string) => Binary}
 */
export function encodeTimer(clock, tag) {
  const number = CLOCKS.indexOf(clock);
  if (number < 0) throw mismatch('the clock "event" or "processing"', clock);
  const encoded = encodeName(tag, "a timer's tag");
  if (encoded.length > MAX_TIMER_TAG) {
    throw new RangeError(
      `a timer's tag may have ${MAX_TIMER_TAG} bytes, and this has ${encoded.length}`,
    );
  }
  return String.fromCharCode(number) + encoded;
}

/** @type {(frames: Frames) => Timer} */
export function readTimer(frames) {
  return {
    clock: CLOCKS[frames.bytes[frames.valueAt]],
    time: exactTime(frames.time() ?? 0n),
    tag: decodeLossy(frames.slice(frames.valueAt + 1, frames.valueEnd)),
  };
}
