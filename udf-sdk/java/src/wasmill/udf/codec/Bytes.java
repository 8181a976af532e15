package wasmill.udf.codec;

/** Little-endian numbers and UTF-8 in byte arrays. */
public final class Bytes {
  private Bytes() {}

  public static int getInt(byte[] bytes, int at) {
    return bytes[at] & 0xff
        | (bytes[at + 1] & 0xff) << 8
        | (bytes[at + 2] & 0xff) << 16
        | bytes[at + 3] << 24;
  }

  public static void setInt(byte[] bytes, int at, int value) {
    bytes[at] = (byte) value;
    bytes[at + 1] = (byte) (value >> 8);
    bytes[at + 2] = (byte) (value >> 16);
    bytes[at + 3] = (byte) (value >> 24);
  }

  public static long getLong(byte[] bytes, int at) {
    return getInt(bytes, at) & 0xffffffffL | (long) getInt(bytes, at + 4) << 32;
  }

  /** Decodes UTF-8, several times as fast as TeaVM does. Each byte that is none gives U+FFFD. */
  public static String getText(byte[] bytes, int from, int to) {
    char[] chars = new char[to - from];
    int count = 0;
    while (from < to) {
      if (bytes[from] >= 0) {
        chars[count++] = (char) bytes[from++];
        continue;
      }
      int length = Integer.numberOfLeadingZeros(~bytes[from] << 24);
      int codePoint =
          length >= 2 && length <= 4 && length <= to - from ? codePoint(bytes, from, length) : -1;
      count += Character.toChars(codePoint < 0 ? 0xfffd : codePoint, chars, count);
      from += codePoint < 0 ? 1 : length;
    }
    return new String(chars, 0, count);
  }

  /** Returns -1 for a sequence that UTF-8 does not allow. */
  private static int codePoint(byte[] bytes, int from, int length) {
    int codePoint = bytes[from] & 0x7f >> length;
    for (int i = from + 1; i < from + length; i++) {
      if ((bytes[i] & 0xc0) != 0x80) {
        return -1;
      }
      codePoint = codePoint << 6 | bytes[i] & 0x3f;
    }
    int least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
    boolean isSurrogate =
        codePoint >= Character.MIN_SURROGATE && codePoint <= Character.MAX_SURROGATE;
    return codePoint < least || codePoint > Character.MAX_CODE_POINT || isSurrogate
        ? -1
        : codePoint;
  }
}
