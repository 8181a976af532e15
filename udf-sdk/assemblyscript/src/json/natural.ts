import { ByteBuffer } from "../buffer";

/** A whole number of any size, with as much arithmetic as reading a float takes. */
@unmanaged
export class Natural {
  /** Its digits in base 2^32. The least significant is first, and the last is not zero. */
  private readonly limbs: ByteBuffer = new ByteBuffer();

  set(value: u64): void {
    this.limbs.size = 0;
    for (; value > 0; value >>= 32) this.limbs.put<u32>(u32(value));
  }

  copy(other: Natural): void {
    this.limbs.size = 0;
    this.limbs.putBytes(other.limbs.start, other.limbs.size);
  }

  multiplyAndAdd(factor: u32, addend: u32): void {
    const limbs = this.limbs;
    let carry = u64(addend);
    for (let at = limbs.start, end = at + limbs.size; at < end; at += 4) {
      carry += u64(load<u32>(at)) * factor;
      store<u32>(at, u32(carry));
      carry >>= 32;
    }
    if (carry > 0) limbs.put<u32>(u32(carry));
  }

  multiplyByPower(base: u32, exponent: i32): void {
    while (exponent > 0) {
      let factor: u32 = 1;
      for (; exponent > 0 && u64(factor) * base <= u32.MAX_VALUE; exponent--) factor *= base;
      this.multiplyAndAdd(factor, 0);
    }
  }

  /** Negative if this is the smaller, positive if it is the larger, and otherwise zero. */
  compare(other: Natural): i64 {
    let order = i64(this.limbs.size) - i64(other.limbs.size);
    for (let offset = this.limbs.size; order == 0 && offset > 0; offset -= 4) {
      order = i64(this.limbBefore(offset)) - i64(other.limbBefore(offset));
    }
    return order;
  }

  private limbBefore(offset: usize): u32 {
    return load<u32>(this.limbs.start + offset - 4);
  }
}
