// The frames of a call.

import { Flag, HEADER_SIZE } from "./abi";

/** Steps through the input. Its other fields describe the current frame. */
export class Reader {
  index: i32 = -1;
  tag: i32 = 0;
  flags: i32 = 0;
  key: usize = 0;
  value: usize = 0;
  valueSize: usize = 0;

  private start: usize = 0;
  private at: usize = 0;
  private end: usize = 0;

  open(start: usize, size: usize): void {
    this.start = start;
    this.end = start + size;
    this.rewind();
  }

  rewind(): void {
    this.at = this.start;
    this.index = -1;
  }

  /** Moves to the next frame, and says whether there is one. */
  next(): bool {
    const frame = this.at;
    if (frame >= this.end) return false;
    this.index++;
    this.tag = load<u8>(frame);
    this.flags = load<u8>(frame, 1);
    this.key = frame + HEADER_SIZE + (this.has(Flag.Time) ? 8 : 0);
    this.value = this.key + load<u32>(frame, 4);
    this.valueSize = load<u32>(frame, 8);
    this.at = this.value + this.valueSize;
    if (this.has(Flag.Attrs)) this.at += 4 + load<u32>(this.at);
    return true;
  }

  has(flag: Flag): bool {
    return (this.flags & flag) != 0;
  }

  keyText(): string {
    return String.UTF8.decodeUnsafe(this.key, this.value - this.key);
  }

  time(): i64 {
    return this.has(Flag.Time) ? load<i64>(this.key - 8) : 0;
  }
}

export const input = new Reader();
