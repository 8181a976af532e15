package wasmill.udf.patches;

import java.math.BigDecimal;

/** Exact conversions between text and floating point. TeaVM's can be off in the last digit. */
public final class FloatPatches {
  private FloatPatches() {}

  @Patch(Double.class)
  static double parseDouble(String text) {
    return parse(text, false);
  }

  @Patch(Float.class)
  static float parseFloat(String text) {
    return (float) parse(text, true);
  }

  @Patch(Double.class)
  static String toString(double value) {
    return format(value, false);
  }

  @Patch(Float.class)
  static String toString(float value) {
    return format(value, true);
  }

  @Patch(value = StringBuilder.class, instance = true)
  static StringBuilder append(StringBuilder builder, double value) {
    return builder.append(toString(value));
  }

  @Patch(value = StringBuilder.class, instance = true)
  static StringBuilder append(StringBuilder builder, float value) {
    return builder.append(toString(value));
  }

  @Patch(value = StringBuffer.class, instance = true)
  static StringBuffer append(StringBuffer buffer, double value) {
    return buffer.append(toString(value));
  }

  @Patch(value = StringBuffer.class, instance = true)
  static StringBuffer append(StringBuffer buffer, float value) {
    return buffer.append(toString(value));
  }

  @Patch(value = BigDecimal.class, instance = true)
  static double doubleValue(BigDecimal value) {
    return parseDouble(value.toString());
  }

  /** Hands C the number without the spaces and the suffix that Java allows. */
  private static double parse(String text, boolean isFloat) {
    String number = text.trim();
    int start = number.startsWith("-") || number.startsWith("+") ? 1 : 0;
    int end = number.length();
    boolean isValid =
        number.startsWith("NaN", start) && end == start + 3
            || number.startsWith("Infinity", start) && end == start + 8;
    if (!isValid && start < end) {
      end -= "dDfF".indexOf(number.charAt(end - 1)) >= 0 ? 1 : 0;
      boolean isHex = number.regionMatches(true, start, "0x", 0, 2);
      // C also takes `inf`, `nan`, and hexadecimal without an exponent.
      isValid =
          isHex
              ? number.indexOf('p') >= 0 || number.indexOf('P') >= 0
              : ".0123456789".indexOf(number.charAt(start)) >= 0;
    }
    byte[] bytes = new byte[end + 1];
    for (int i = 0; i < end; i++) {
      isValid &= number.charAt(i) > ' ' && number.charAt(i) < 0x80;
      bytes[i] = (byte) number.charAt(i);
    }
    double[] value = new double[1];
    if (!isValid || !Libc.parseDouble(bytes, isFloat, value)) {
      throw new NumberFormatException("For input string: \"" + text + "\"");
    }
    return value[0];
  }

  private static String format(double value, boolean isFloat) {
    if (Double.isNaN(value)) {
      return "NaN";
    }
    String sign = Double.doubleToRawLongBits(value) < 0 ? "-" : "";
    if (value == 0 || Double.isInfinite(value)) {
      return sign + (value == 0 ? "0.0" : "Infinity");
    }
    int[] scale = new int[1];
    String digits = Long.toString(Libc.shortestDigits(Math.abs(value), isFloat, scale));
    int point = digits.length() - scale[0];
    if (point < -2 || point > 7) {
      return sign
          + digits.charAt(0)
          + "."
          + (digits.length() > 1 ? digits.substring(1) : "0")
          + "E"
          + (point - 1);
    } else if (point <= 0) {
      return sign + "0." + "0".repeat(-point) + digits;
    } else if (point >= digits.length()) {
      return sign + digits + "0".repeat(point - digits.length()) + ".0";
    }
    return sign + digits.substring(0, point) + "." + digits.substring(point);
  }
}
