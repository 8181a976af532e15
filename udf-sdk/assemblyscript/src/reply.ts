// The reply in the making. It lives outside the collector's heap, and is used for every call.

import { Flag, HEADER_SIZE, Tag } from "./abi";
import { trap } from "./system";

// The host keeps no more of an error's text.
const MAX_REASON = 8192;

// The bits that are set in none of four UTF-16 units that are ASCII.
const NOT_ASCII: u64 = (u64(0xff80ff80) << 32) | 0xff80ff80;

/**
 * The address of a string that the caller keeps alive. A function that took the string itself would
 * register it with the garbage collector, which costs more than writing a word does.
 */
export type Text = usize;

/** Holds the index of the input frame in hand, which spares the host a search after a trap. */
export const CURSOR = memory.data(4, 4);

let capacity: usize = 4096;
let buffer = heap.alloc(capacity);
let size: usize = 0;
let limit: usize = i32.MAX_VALUE;

// Where the answers to the input in hand start, and where the last frame and its value do.
let answers: usize = 0;
let frame: usize = 0;
let value: usize = 0;

let rejection: string | null = null;

/**
 * Fails the record in hand, and takes back what it emitted. Return after calling it. Unlike `throw`,
 * it does not cost a fresh instance. In `open` it refuses the job.
 */
export function reject(reason: string): void {
  if (rejection === null) rejection = reason;
}

export function isRejected(): bool {
  return changetype<usize>(rejection) != 0;
}

export function takeRejection(): string | null {
  const reason = rejection;
  rejection = null;
  return reason;
}

export function setLimit(bytes: usize): void {
  limit = bytes;
}

export function span(start: usize, length: usize): u64 {
  return (u64(start) << 32) | u64(length);
}

/** Returns the reply's span, and starts the next one. */
export function takeReply(): u64 {
  const reply = span(buffer, size);
  size = 0;
  return reply;
}

/** Turns to the input frame with this index. */
export function begin(index: i32): void {
  store<u32>(CURSOR, index);
  answers = size;
}

/** Ends the input in hand. If it was rejected, an error replaces its answers. */
export function finish(): void {
  if (isRejected()) refuse(takeRejection()!);
}

function refuse(reason: string): void {
  size = answers;
  startFrame(Tag.Error, 0, 0, 0);
  const text = reason.substring(0, MAX_REASON);
  putText(changetype<Text>(text));
  endFrame();
}

/** Writes a frame up to its value. */
export function startFrame(tag: i32, flags: i32, time: i64, key: Text): void {
  frame = size;
  store<u32>(reserve(HEADER_SIZE), tag | (flags << 8) | (load<u32>(CURSOR) << 16));
  size += HEADER_SIZE;
  if (flags & Flag.Time) putNumber<i64>(time);
  const keyStart = size;
  if (flags & Flag.Key) putText(key);
  store<u32>(buffer + frame, size - keyStart, 4);
  value = size;
}

export function endFrame(): void {
  store<u32>(buffer + frame, size - value, 8);
  if (size > limit) overflow();
}

export function putNumber<T>(number: T): void {
  store<T>(reserve(8), number);
  size += 8;
}

export function putBytes(bytes: Uint8Array): void {
  memory.copy(reserve(bytes.length), bytes.dataStart, bytes.length);
  size += bytes.length;
}

/** Half a surrogate pair becomes U+FFFD, as in JavaScript's `TextEncoder`. */
export function putText(source: Text): void {
  // An object's size in bytes is just before it.
  const length = usize(load<u32>(source - 4) >> 1);
  // Most text is ASCII, which is narrowed four units at a time.
  const target = reserve(length);
  let done: usize = 0;
  let seen: u64 = 0;
  for (; done + 4 <= length; done += 4) {
    const units = load<u64>(source + done * 2);
    const pairs = units | (units >> 8);
    store<u32>(target + done, u32((pairs & 0xffff) | ((pairs >> 16) & 0xffff0000)));
    seen |= units;
  }
  for (; done < length; done++) {
    const unit = load<u16>(source + done * 2);
    store<u8>(target + done, unit);
    seen |= unit;
  }
  size += seen & NOT_ASCII ? encode(changetype<string>(source)) : length;
}

function encode(text: string): usize {
  const target = reserve(String.UTF8.byteLength(text));
  const replace = String.UTF8.ErrorMode.REPLACE;
  return String.UTF8.encodeUnsafe(changetype<usize>(text), text.length, target, false, replace);
}

function reserve(bytes: usize): usize {
  if (size + bytes > capacity) grow(size + bytes);
  return buffer + size;
}

function grow(needed: usize): void {
  // The slack lets the frame that passes the limit be written without another copy.
  capacity = max(needed, min(capacity * 2, limit + 65536));
  buffer = heap.realloc(buffer, capacity);
}

function overflow(): void {
  const amount = limit % (1 << 20) == 0 ? `${limit >> 20}MiB` : `${limit} bytes`;
  trap("the record's output passed the `max_output` limit of " + amount);
}
