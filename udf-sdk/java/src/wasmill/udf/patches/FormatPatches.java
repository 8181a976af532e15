package wasmill.udf.patches;

import java.io.IOException;
import java.util.Formatter;
import java.util.Locale;

/** {@code String.format} and {@code printf}. TeaVM's round half to even, and lack conversions. */
public final class FormatPatches {
  private FormatPatches() {}

  @Patch(value = Formatter.class, instance = true)
  static Formatter format(Formatter formatter, Locale locale, String format, Object[] arguments)
      throws IOException {
    formatter.out().append(format(format, arguments));
    return formatter;
  }

  @Patch(String.class)
  static String format(String format, Object[] arguments) {
    Object[] values = arguments == null ? new Object[1] : arguments;
    StringBuilder text = new StringBuilder();
    int next = 0;
    int index = -1;
    for (int at = 0; at < format.length(); ) {
      if (format.charAt(at) != '%') {
        text.append(format.charAt(at++));
        continue;
      }
      FormatSpecifier specifier = new FormatSpecifier(format, at + 1);
      Object value = null;
      if (specifier.takesArgument()) {
        index =
            specifier.has('<') ? index : specifier.position > 0 ? specifier.position - 1 : next++;
        if (index < 0 || index >= values.length) {
          throw new IllegalArgumentException(
              "no argument for " + format.substring(at, specifier.end));
        }
        value = values[index];
      }
      text.append(specifier.format(value));
      at = specifier.end;
    }
    return text.toString();
  }

  @Patch(String.class)
  static String format(Locale locale, String format, Object[] arguments) {
    return format(format, arguments);
  }
}
