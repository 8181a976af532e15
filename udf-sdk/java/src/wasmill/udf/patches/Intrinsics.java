package wasmill.udf.patches;

import org.teavm.interop.Export;
import org.teavm.interop.Import;

/**
 * The smallest and most used operations, in C. In TeaVM's code each would cost a call and a frame
 * for the collector. The parameters are objects, since TeaVM would convert strings and arrays.
 */
public final class Intrinsics {
  private Intrinsics() {}

  // The build redirects calls to these. See native/intrinsics.h.

  @Import(name = "wasmill_string_length")
  public static native int length(Object string);

  @Import(name = "wasmill_char_at")
  public static native char charAt(Object string, int index);

  @Import(name = "wasmill_index_of")
  public static native int indexOf(Object string, int codePoint, int from);

  @Import(name = "wasmill_get_int")
  public static native int getInt(Object bytes, int at);

  @Import(name = "wasmill_set_int")
  public static native void setInt(Object bytes, int at, int value);

  @Export(name = "wasmill_java_bad_string_index")
  public static void badStringIndex(int index, int length) {
    throw new StringIndexOutOfBoundsException("index " + index + ", length " + length);
  }

  // Patches call these. See native/objects.c.

  @Import(name = "wasmill_copy_items")
  static native void copyItems(Object source, int from, Object target, int to, int count);

  @Import(name = "wasmill_set_chars")
  static native void setChars(Object string, Object source, int begin, int end);
}
