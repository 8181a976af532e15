// The reply in the making.

import { Flag, HEADER_SIZE, Tag } from "./abi";
import { ByteBuffer, Text } from "./buffer";
import { isRejected, takeRejection } from "./reject";
import { trap } from "./system";

// The host keeps no more of an error's text.
const MAX_REASON = 8192;

/** Holds the index of the input frame in hand, which spares the host a search after a trap. */
export const CURSOR = memory.data(4, 4);

export const reply = new ByteBuffer();

let limit: usize = i32.MAX_VALUE;

// Where the answers to the input in hand start, and where the last frame and its value do.
let answers: usize = 0;
let frame: usize = 0;
let value: usize = 0;

export function setLimit(bytes: usize): void {
  limit = bytes;
  // The slack lets the frame that passes the limit be written without another copy.
  reply.expectedMaximum = bytes + 65536;
}

/** Turns to the input frame with this index. */
export function begin(index: i32): void {
  store<u32>(CURSOR, index);
  answers = reply.size;
}

/** Ends the input in hand, and says whether it succeeded. If not, an error replaces its answers. */
export function finish(): bool {
  if (!isRejected()) return true;
  refuse();
  return false;
}

function refuse(): void {
  const reason = takeRejection().substring(0, MAX_REASON);
  reply.size = answers;
  startFrame(Tag.Error);
  reply.putText(changetype<Text>(reason));
  endFrame();
}

/** Voids all answers and the rejection. The host sends the inputs again as a `SCAN`. */
export function deferCall(): void {
  takeRejection();
  reply.size = 0;
  startFrame(Tag.Defer);
  endFrame();
}

/** Writes a frame up to its key. It uses `time` only if `flags` has it. */
export function startFrame(tag: i32, flags: i32 = 0, time: i64 = 0): void {
  frame = reply.size;
  store<u64>(reply.reserve(HEADER_SIZE), u32(tag | (flags << 8)) | (load<u32>(CURSOR) << 16));
  reply.size += HEADER_SIZE;
  if (flags & Flag.Time) reply.put<i64>(time);
  value = reply.size;
}

/** Makes what was written since `startFrame` the key. */
export function endKey(): void {
  store<u32>(reply.start + frame, reply.size - value, 4);
  value = reply.size;
}

/** Makes what was written since `startFrame` or `endKey` the value. */
export function endFrame(): void {
  store<u32>(reply.start + frame, reply.size - value, 8);
  checkLimit();
}

/** Answers with a copy of a whole input frame. */
export function forward(start: usize, size: usize): void {
  reply.putBytes(start, size);
  store<u16>(reply.start + reply.size - size, load<u32>(CURSOR), 2);
  checkLimit();
}

export function checkLimit(): void {
  if (reply.size > limit) overflow();
}

function overflow(): void {
  const amount = limit % (1 << 20) == 0 ? `${limit >> 20}MiB` : `${limit} bytes`;
  trap("the record's output passed the `max_output` limit of " + amount);
}
