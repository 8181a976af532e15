// The frames of a call.

import { Attr, Flag, HEADER_SIZE, Tag } from "./abi";

/**
 * Steps through the input; its variables describe the current frame. It is no class, because every
 * method call would register `this` with the garbage collector.
 */
export namespace input {
  export let index: i32 = -1;
  export let tag: i32 = 0;
  export let value: usize = 0;
  export let valueSize: usize = 0;

  /** The frame's bytes. Its attributes are those from `attrs`. */
  export let frame: usize = 0;
  export let attrs: usize = 0;
  export let frameEnd: usize = 0;

  /** The frame's key, or in a run the run's. */
  export let hasKey: bool = false;
  export let key: usize = 0;
  export let keySize: usize = 0;

  /** As the last `WATERMARK` and `CLOCK` of a `process` function's call gave them. */
  export let watermark: i64 = i64.MIN_VALUE;
  export let processingTime: i64 = 0;

  let flags: i32 = 0;
  let isInRun = false;
  let start: usize = 0;
  let end: usize = 0;

  export function open(buffer: usize, size: usize): void {
    start = buffer;
    end = buffer + size;
    rewind();
  }

  export function rewind(): void {
    frameEnd = start;
    index = -1;
    isInRun = false;
  }

  /** Moves to the next frame, and says whether there is one. */
  export function next(): bool {
    if (frameEnd >= end) return false;
    index++;
    frame = frameEnd;
    tag = load<u8>(frame);
    flags = load<u8>(frame, 1);
    value = ownKey() + load<u32>(frame, 4);
    valueSize = load<u32>(frame, 8);
    attrs = frameEnd = value + valueSize;
    if (flags & Flag.Attrs) {
      attrs += 4;
      frameEnd = attrs + load<u32>(frameEnd);
    }
    if (!isInRun) takeKey();
    return true;
  }

  /** Gives this frame's key to those that follow it. */
  export function startRun(): void {
    isInRun = true;
    takeKey();
  }

  /** Keeps the time of a `WATERMARK` or a `CLOCK`, and passes over any other frame. */
  export function keepTime(): void {
    if (tag == Tag.Watermark) watermark = time();
    if (tag == Tag.Clock) processingTime = time();
  }

  export function has(flag: Flag): bool {
    return (flags & flag) != 0;
  }

  export function keyText(): string {
    return String.UTF8.decodeUnsafe(key, keySize);
  }

  export function time(): i64 {
    return has(Flag.Time) ? load<i64>(frame + HEADER_SIZE) : 0;
  }

  /** The frame's first attribute with this tag. */
  export function attribute(wanted: Attr): Attribute | null {
    for (let at = attrs; at < frameEnd; at = changetype<Attribute>(at).end) {
      if (changetype<Attribute>(at).tag == wanted) return changetype<Attribute>(at);
    }
    return null;
  }

  function ownKey(): usize {
    return frame + HEADER_SIZE + (flags & Flag.Time ? 8 : 0);
  }

  function takeKey(): void {
    hasKey = has(Flag.Key);
    key = ownKey();
    keySize = value - key;
  }
}

/** A view of an attribute in the input. It has no fields, since those would be aligned. */
@unmanaged
export class Attribute {
  get tag(): i32 {
    return load<u8>(changetype<usize>(this));
  }

  get size(): usize {
    return load<u32>(changetype<usize>(this), 1);
  }

  get body(): usize {
    return changetype<usize>(this) + 5;
  }

  get end(): usize {
    return this.body + this.size;
  }

  get text(): string {
    return String.UTF8.decodeUnsafe(this.body, this.size);
  }
}
