package wasmill.udf.codec;

import java.util.Arrays;

/** A byte array that grows. Numbers are little-endian, and text is UTF-8. */
public class Buffer {
  private byte[] bytes = new byte[64];
  private int size;

  public static byte[] utf8(String text) {
    Buffer buffer = new Buffer();
    buffer.putText(text);
    return buffer.toArray();
  }

  /** The backing array, which holds until the next write. */
  public final byte[] array() {
    return bytes;
  }

  public final byte[] toArray() {
    return Arrays.copyOf(bytes, size);
  }

  public final int size() {
    return size;
  }

  public final void truncate(int size) {
    this.size = size;
  }

  public final void putByte(int value) {
    int at = reserve(1);
    bytes[at] = (byte) value;
  }

  public final void putInt(int value) {
    setInt(reserve(4), value);
  }

  public final void putLong(long value) {
    int at = reserve(8);
    setInt(at, (int) value);
    setInt(at + 4, (int) (value >> 32));
  }

  public final void putBytes(byte[] source, int from, int to) {
    int at = reserve(to - from);
    System.arraycopy(source, from, bytes, at, to - from);
  }

  public final void putBytes(byte[] source) {
    putBytes(source, 0, source.length);
  }

  public final void putText(String text) {
    putText(text, 0, text.length());
  }

  /** Like {@code String.getBytes}, this writes half a surrogate pair as a question mark. */
  public final void putText(String text, int from, int to) {
    int at = reserve(to - from);
    byte[] target = bytes;
    for (; from < to; from++) {
      char next = text.charAt(from);
      if (next >= 0x80) {
        break;
      }
      target[at++] = (byte) next;
    }
    size = at;
    while (from < to) {
      int codePoint = text.codePointAt(from);
      from += Character.charCount(codePoint);
      putCodePoint(codePoint);
    }
  }

  private void putCodePoint(int codePoint) {
    if (codePoint < 0x80) {
      putByte(codePoint);
    } else if (codePoint >= Character.MIN_SURROGATE && codePoint <= Character.MAX_SURROGATE) {
      putByte('?');
    } else {
      int rest = codePoint < 0x800 ? 1 : codePoint < 0x10000 ? 2 : 3;
      putByte(0xff80 >> rest | codePoint >> 6 * rest);
      while (--rest >= 0) {
        putByte(0x80 | codePoint >> 6 * rest & 0x3f);
      }
    }
  }

  /** Leaves room for the length of what follows, and returns the argument of {@link #endSized}. */
  public final int beginSized() {
    return reserve(4);
  }

  public final void endSized(int at) {
    setInt(at, size - at - 4);
  }

  public final void setInt(int at, int value) {
    Bytes.setInt(bytes, at, value);
  }

  /** Adds bytes for the caller to fill, and returns the position of the first. */
  public final int reserve(int count) {
    if (count > bytes.length - size) {
      bytes = Arrays.copyOf(bytes, capacityFor((long) size + count));
    }
    size += count;
    return size - count;
  }

  protected int capacityFor(long needed) {
    return (int) Math.min(Integer.MAX_VALUE, Math.max(needed, 2L * bytes.length));
  }
}
