package org.teavm.classlib.java.util;

import wasmill.udf.patches.Libc;

/** {@code java.util.UUID}. TeaVM's keeps any string as it is. */
public final class TUUID implements Comparable<TUUID> {
  private final long high;
  private final long low;

  public TUUID(long high, long low) {
    this.high = high;
    this.low = low;
  }

  public static TUUID randomUUID() {
    long[] bits = new long[2];
    Libc.getentropy(bits, 2 * Long.BYTES);
    // Version 4, variant 2
    return new TUUID(bits[0] & ~0xf000L | 0x4000L, bits[1] >>> 2 | Long.MIN_VALUE);
  }

  public static TUUID fromString(String text) {
    long[] halves = new long[2];
    boolean isValid = text.length() == 36;
    for (int i = 0, digits = 0; isValid && i < text.length(); i++) {
      if (i == 8 || i == 13 || i == 18 || i == 23) {
        isValid = text.charAt(i) == '-';
      } else {
        int digit = Character.digit(text.charAt(i), 16);
        isValid = digit >= 0;
        halves[digits / 16] = halves[digits++ / 16] << 4 | digit;
      }
    }
    if (!isValid) {
      throw new IllegalArgumentException("Invalid UUID string: " + text);
    }
    return new TUUID(halves[0], halves[1]);
  }

  public long getMostSignificantBits() {
    return high;
  }

  public long getLeastSignificantBits() {
    return low;
  }

  public int version() {
    return (int) (high >> 12 & 0xf);
  }

  @Override
  public int compareTo(TUUID other) {
    return high != other.high ? Long.compare(high, other.high) : Long.compare(low, other.low);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof TUUID uuid && compareTo(uuid) == 0;
  }

  @Override
  public int hashCode() {
    return Long.hashCode(high ^ low);
  }

  @Override
  public String toString() {
    StringBuilder text = new StringBuilder();
    for (int i = 0; i < 32; i++) {
      text.append(i == 8 || i == 12 || i == 16 || i == 20 ? "-" : "");
      text.append(Character.forDigit((int) ((i < 16 ? high : low) >> 60 - i % 16 * 4) & 0xf, 16));
    }
    return text.toString();
  }
}
