package wasmill.udf.patches;

import java.util.Random;
import org.teavm.interop.Import;

/** Functions that TeaVM approximates by formulas which lose digits, overflow or round wrongly. */
public final class MathPatches {
  private MathPatches() {}

  @Patch(Math.class)
  static long round(double x) {
    double floor = Math.floor(x);
    return (long) (x - floor >= 0.5 ? floor + 1 : floor);
  }

  @Patch(Math.class)
  static int round(float x) {
    return (int) Math.max(Integer.MIN_VALUE, Math.min(Integer.MAX_VALUE, round((double) x)));
  }

  @Patch(Math.class)
  static double ulp(double x) {
    double size = Math.abs(x);
    return size == Double.MAX_VALUE
        ? 0x1p971
        : Double.isInfinite(x) ? size : Math.nextUp(size) - size;
  }

  @Patch(Math.class)
  static double pow(double base, double exponent) {
    // Here C has 1.
    boolean isUndefined = Math.abs(base) == 1 && !Double.isFinite(exponent);
    return isUndefined ? Double.NaN : Libc.pow(base, exponent);
  }

  /** The algorithm that the JDK specifies, so that a seed gives the same numbers. */
  @Patch(value = Random.class, instance = true)
  static int nextInt(Random random, int bound) {
    if (bound <= 0) {
      throw new IllegalArgumentException("bound must be positive");
    }
    while (true) {
      int bits = random.nextInt() >>> 1;
      if (Integer.bitCount(bound) == 1) {
        return (int) ((long) bound * bits >> 31);
      } else if (bits - bits % bound + bound - 1 >= 0) {
        return bits % bound;
      }
    }
  }

  @Patch(Math.class)
  @Import(name = "rint")
  static native double rint(double x);

  @Patch(Math.class)
  @Import(name = "remainder")
  static native double IEEEremainder(double x, double y);

  @Patch(Math.class)
  @Import(name = "log10")
  static native double log10(double x);

  @Patch(Math.class)
  @Import(name = "log1p")
  static native double log1p(double x);

  @Patch(Math.class)
  @Import(name = "expm1")
  static native double expm1(double x);

  @Patch(Math.class)
  @Import(name = "cbrt")
  static native double cbrt(double x);

  @Patch(Math.class)
  @Import(name = "hypot")
  static native double hypot(double x, double y);

  @Patch(Math.class)
  @Import(name = "sinh")
  static native double sinh(double x);

  @Patch(Math.class)
  @Import(name = "cosh")
  static native double cosh(double x);

  @Patch(Math.class)
  @Import(name = "tanh")
  static native double tanh(double x);
}
