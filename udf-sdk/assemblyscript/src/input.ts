// The frames of a call.

import { Flag, HEADER_SIZE } from "./abi";

/**
 * Steps through the input; its variables describe the current frame. It is no class, because every
 * method call would register `this` with the garbage collector.
 */
export namespace input {
  export let index: i32 = -1;
  export let tag: i32 = 0;
  export let value: usize = 0;
  export let valueSize: usize = 0;

  let flags: i32 = 0;
  let key: usize = 0;
  let start: usize = 0;
  let at: usize = 0;
  let end: usize = 0;

  export function open(buffer: usize, size: usize): void {
    start = buffer;
    end = buffer + size;
    rewind();
  }

  export function rewind(): void {
    at = start;
    index = -1;
  }

  /** Moves to the next frame, and says whether there is one. */
  export function next(): bool {
    const frame = at;
    if (frame >= end) return false;
    index++;
    tag = load<u8>(frame);
    flags = load<u8>(frame, 1);
    key = frame + HEADER_SIZE + (flags & Flag.Time ? 8 : 0);
    value = key + load<u32>(frame, 4);
    valueSize = load<u32>(frame, 8);
    at = value + valueSize;
    if (flags & Flag.Attrs) at += 4 + load<u32>(at);
    return true;
  }

  export function has(flag: Flag): bool {
    return (flags & flag) != 0;
  }

  export function keyText(): string {
    return String.UTF8.decodeUnsafe(key, value - key);
  }

  export function time(): i64 {
    return has(Flag.Time) ? load<i64>(key - 8) : 0;
  }
}
