package wasmill.udf.patches;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.MathContext;
import java.math.RoundingMode;
import java.util.IllegalFormatConversionException;
import java.util.UnknownFormatConversionException;

/** One {@code %[position$][flags][width][.precision]conversion}, for the root locale. */
final class FormatSpecifier {
  /** Which argument it names, from 1, or -1. */
  final int position;

  /** Where it ends in the format. */
  int end;

  private final String format;
  private final String flags;
  private final int width;
  private final int precision;
  private final char conversion;

  /** Parses what follows a percent sign. */
  FormatSpecifier(String format, int start) {
    this.format = format;
    end = start;
    int number = takeNumber();
    position = take("$") ? number : -1;
    int flagsStart = position < 0 ? start : end;
    end = flagsStart;
    while (take("-#+ 0,(<")) {}
    flags = format.substring(flagsStart, end);
    width = takeNumber();
    precision = take(".") ? takeNumber() : -1;
    conversion = end < format.length() ? format.charAt(end) : '%';
    if (!take("%nbBhHsScCdoxXeEfgG")) {
      throw new UnknownFormatConversionException(String.valueOf(conversion));
    }
  }

  private boolean take(String choices) {
    boolean found = end < format.length() && choices.indexOf(format.charAt(end)) >= 0;
    end += found ? 1 : 0;
    return found;
  }

  private int takeNumber() {
    int start = end;
    while (take("0123456789")) {}
    return start == end ? -1 : Integer.parseInt(format.substring(start, end));
  }

  boolean has(char flag) {
    return flags.indexOf(flag) >= 0;
  }

  boolean takesArgument() {
    return conversion != '%' && conversion != 'n';
  }

  String format(Object value) {
    char kind = (char) (conversion | 0x20);
    String text =
        switch (kind) {
          case '%' -> "%";
          case 'n' -> "\n";
          case 'b' -> cut(value instanceof Boolean ? value : value != null);
          case 's' -> cut(value);
          default -> value == null ? "null" : formatNonNull(kind, value);
        };
    String padding = " ".repeat(Math.max(0, width - text.length()));
    text = has('-') ? text + padding : padding + text;
    return kind == conversion ? text : text.toUpperCase();
  }

  private String cut(Object value) {
    String text = String.valueOf(value);
    return precision >= 0 && precision < text.length() ? text.substring(0, precision) : text;
  }

  private String formatNonNull(char kind, Object value) {
    int bits =
        value instanceof Long
            ? 64
            : value instanceof Integer
                ? 32
                : value instanceof Short ? 16 : value instanceof Byte ? 8 : 0;
    boolean isInteger = bits > 0 || value instanceof BigInteger;
    boolean isFloating =
        value instanceof Double || value instanceof Float || value instanceof BigDecimal;
    if (kind == 'h') {
      return cut(Integer.toHexString(value.hashCode()));
    } else if (kind == 'c' && (value instanceof Character || bits > 0 && bits < 64)) {
      return value instanceof Number code
          ? new String(Character.toChars(code.intValue()))
          : value.toString();
    } else if (kind == 'd' && isInteger) {
      return signed(value.toString(), "");
    } else if ((kind == 'x' || kind == 'o') && isInteger) {
      return signed(
          inRadix((Number) value, bits, kind == 'x'), !has('#') ? "" : kind == 'x' ? "0x" : "0");
    } else if ("efg".indexOf(kind) >= 0 && isFloating) {
      return floating(kind, (Number) value);
    }
    throw new IllegalFormatConversionException(conversion, value.getClass());
  }

  private static String inRadix(Number value, int bits, boolean isHex) {
    if (value instanceof BigInteger big) {
      return big.toString(isHex ? 16 : 8);
    }
    long unsigned = value.longValue() & -1L >>> 64 - bits;
    return isHex ? Long.toHexString(unsigned) : Long.toOctalString(unsigned);
  }

  private String floating(char kind, Number value) {
    // Like Java, this rounds a double's shortest digits, and not its exact value.
    String text =
        value instanceof BigDecimal ? value.toString() : Double.toString(value.doubleValue());
    if (text.equals("NaN") || text.endsWith("Infinity")) {
      return text.startsWith("I") && has('+') ? "+" + text : text;
    }
    BigDecimal size = new BigDecimal(text).abs();
    int decimals = precision < 0 ? 6 : precision;
    if (kind != 'f') {
      int digits = kind == 'e' ? decimals + 1 : Math.max(1, decimals);
      size = size.round(new MathContext(digits, RoundingMode.HALF_UP));
      int exponent = size.signum() == 0 ? 0 : size.precision() - size.scale() - 1;
      if (kind == 'e' || exponent < -4 || exponent >= digits) {
        String suffix =
            (exponent < 0 ? "e-" : "e+")
                + (Math.abs(exponent) < 10 ? "0" : "")
                + Math.abs(exponent);
        return signed(rounded(text, size.scaleByPowerOfTen(-exponent), digits - 1) + suffix, "");
      }
      decimals = digits - 1 - exponent;
    }
    return signed(rounded(text, size, decimals), "");
  }

  /** The sign comes from the text, since a BigDecimal has no negative zero. */
  private static String rounded(String text, BigDecimal size, int decimals) {
    return (text.startsWith("-") ? "-" : "")
        + size.setScale(decimals, RoundingMode.HALF_UP).toPlainString();
  }

  /** Applies the flags for sign, grouping and zeros. */
  private String signed(String number, String prefix) {
    boolean isNegative = number.startsWith("-");
    StringBuilder digits = new StringBuilder(number.substring(isNegative ? 1 : 0));
    int point = digits.indexOf(".");
    for (int at = (point < 0 ? digits.length() : point) - 3; has(',') && at > 0; at -= 3) {
      digits.insert(at, ',');
    }
    String before =
        (isNegative ? has('(') ? "(" : "-" : has('+') ? "+" : has(' ') ? " " : "") + prefix;
    String after = digits + (isNegative && has('(') ? ")" : "");
    return before
        + "0".repeat(has('0') ? Math.max(0, width - before.length() - after.length()) : 0)
        + after;
  }
}
