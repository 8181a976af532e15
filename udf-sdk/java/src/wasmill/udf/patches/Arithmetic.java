package wasmill.udf.patches;

import org.teavm.interop.Import;
import org.teavm.interop.Unmanaged;

/** The checks that the JVM makes and C does not. The build puts calls to these in all code. */
public final class Arithmetic {
  /** Past this, TeaVM's sums of an array's size and the heap's could overflow. */
  public static final int MAX_ARRAY_BYTES = 1 << 30;

  private Arithmetic() {}

  public static int divide(int dividend, int divisor) {
    checkDivisor(divisor);
    return divisor == -1 ? -dividend : dividend / divisor;
  }

  public static long divide(long dividend, long divisor) {
    checkDivisor(divisor);
    return divisor == -1 ? -dividend : dividend / divisor;
  }

  public static int remainder(int dividend, int divisor) {
    checkDivisor(divisor);
    return divisor == -1 ? 0 : dividend % divisor;
  }

  public static long remainder(long dividend, long divisor) {
    checkDivisor(divisor);
    return divisor == -1 ? 0 : dividend % divisor;
  }

  public static int arrayLength(int length, int most) {
    if (length < 0) {
      throw new NegativeArraySizeException(Integer.toString(length));
    }
    if (length > most) {
      throw new OutOfMemoryError("Requested array size exceeds VM limit");
    }
    return length;
  }

  // These do nothing, but keep TeaVM from dropping an unused value, along with its exception.

  @Unmanaged
  @Import(name = "wasmill_keep")
  public static native void keep(Object value);

  @Unmanaged
  @Import(name = "wasmill_keep")
  public static native void keep(int value);

  @Unmanaged
  @Import(name = "wasmill_keep")
  public static native void keep(long value);

  @Unmanaged
  @Import(name = "wasmill_keep")
  public static native void keep(float value);

  @Unmanaged
  @Import(name = "wasmill_keep")
  public static native void keep(double value);

  private static void checkDivisor(long divisor) {
    if (divisor == 0) {
      throw new ArithmeticException("/ by zero");
    }
  }
}
