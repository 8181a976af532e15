package wasmill.udf.patches;

import org.teavm.interop.Import;
import org.teavm.interop.Unmanaged;

/** Functions of the C library and of the SDK's folder {@code native}. */
@Unmanaged
public final class Libc {
  private Libc() {}

  @Import(name = "wasmill_write")
  static native void write(int descriptor, byte[] bytes, int offset, int length);

  @Import(name = "wasmill_sleep")
  static native void sleep(long millis);

  @Import(name = "wasmill_heap_size")
  static native long heapSize();

  @Import(name = "wasmill_parse_double")
  static native boolean parseDouble(byte[] text, boolean isFloat, double[] value);

  @Import(name = "wasmill_shortest_digits")
  static native long shortestDigits(double value, boolean isFloat, int[] scale);

  @Import(name = "getentropy")
  public static native int getentropy(long[] bits, int size);

  @Import(name = "pow")
  static native double pow(double base, double exponent);
}
