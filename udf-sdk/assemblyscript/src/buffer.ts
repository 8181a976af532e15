// The bits that are set in none of four UTF-16 units that are ASCII.
const NOT_ASCII: u64 = (u64(0xff80ff80) << 32) | 0xff80ff80;

const FIRST_CAPACITY: usize = 256;

/**
 * The address of a string that the caller keeps alive. A function that took the string itself would
 * register it with the garbage collector, which costs more than writing a word does.
 */
export type Text = usize;

/** Bytes that grow at the end. It is never collected, so make one for each purpose and reuse it. */
@unmanaged
export class ByteBuffer {
  start: usize = heap.alloc(FIRST_CAPACITY);
  size: usize = 0;
  capacity: usize = FIRST_CAPACITY;
  /** The capacity that doubling stops at, unless more is needed. */
  expectedMaximum: usize = usize.MAX_VALUE;

  /** Makes room for so many more bytes, and returns the address of the first. */
  @inline
  reserve(bytes: usize): usize {
    if (this.size + bytes > this.capacity) this.grow(this.size + bytes);
    return this.start + this.size;
  }

  @inline
  put<T>(number: T): void {
    store<T>(this.reserve(sizeof<T>()), number);
    this.size += sizeof<T>();
  }

  putBytes(source: usize, size: usize): void {
    memory.copy(this.reserve(size), source, size);
    this.size += size;
  }

  /** Writes UTF-8. Half a surrogate pair becomes U+FFFD, as in JavaScript's `TextEncoder`. */
  putText(source: Text): void {
    // An object's size in bytes is just before it.
    const length = usize(load<u32>(source - 4) >> 1);
    // Most text is ASCII, which is narrowed four units at a time.
    const target = this.reserve(length);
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
    this.size += seen & NOT_ASCII ? this.encode(changetype<string>(source)) : length;
  }

  /** Leaves room for the length of what follows. Give the result to `endSized` after that. */
  startSized(): usize {
    this.put<u32>(0);
    return this.size;
  }

  endSized(offset: usize): void {
    store<u32>(this.start + offset - 4, this.size - offset);
  }

  private encode(text: string): usize {
    const target = this.reserve(String.UTF8.byteLength(text));
    const replace = String.UTF8.ErrorMode.REPLACE;
    return String.UTF8.encodeUnsafe(changetype<usize>(text), text.length, target, false, replace);
  }

  private grow(needed: usize): void {
    let capacity = max(needed, this.capacity * 2);
    if (needed <= this.expectedMaximum) capacity = min(capacity, this.expectedMaximum);
    this.start = heap.realloc(this.start, capacity);
    this.capacity = capacity;
  }
}

export function copyBytes(start: usize, size: usize): Uint8Array {
  const bytes = new Uint8Array(i32(size));
  memory.copy(bytes.dataStart, start, size);
  return bytes;
}

export function utf8(text: string): ArrayBuffer {
  return String.UTF8.encode(text, false, String.UTF8.ErrorMode.REPLACE);
}

/** The standard decoder takes any bytes, but only UTF-8 is encoded to the same bytes again. */
export function isUtf8(start: usize, size: usize): bool {
  const bytes = utf8(String.UTF8.decodeUnsafe(start, size));
  if (usize(bytes.byteLength) != size) return false;
  return memory.compare(changetype<usize>(bytes), start, size) == 0;
}
