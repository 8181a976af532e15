package wasmill.udf.patches;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Methods of strings that TeaVM lacks, gets wrong, or makes needlessly slow. */
public final class StringPatches {
  /** The patterns that {@code split}, {@code matches} and the like have had lately, by hash. */
  private static final Pattern[] PATTERNS = new Pattern[16];

  private StringPatches() {}

  @Patch(value = String.class, instance = true)
  static boolean isBlank(String text) {
    return text.stripLeading().isEmpty();
  }

  @Patch(value = String.class, instance = true, precondition = true)
  static void substring(String text, int begin, int end) {
    if (begin < 0 || begin > end || end > text.length()) {
      throw new StringIndexOutOfBoundsException("begin " + begin + ", end " + end + ", length " + text.length());
    }
  }

  @Patch(value = String.class, instance = true)
  static Stream<String> lines(String text) {
    List<String> lines = new ArrayList<>();
    for (int start = 0, end = 0; start < text.length(); start = end) {
      while (end < text.length() && text.charAt(end) != '\n' && text.charAt(end) != '\r') {
        end++;
      }
      lines.add(text.substring(start, end));
      end += text.startsWith("\r\n", end) ? 2 : 1;
    }
    return lines.stream();
  }

  @Patch(value = String.class, instance = true)
  static String[] split(String text, String regex) {
    return split(text, regex, 0);
  }

  @Patch(value = String.class, instance = true)
  static String[] split(String text, String regex, int limit) {
    return pattern(regex).split(text, limit);
  }

  @Patch(value = String.class, instance = true)
  static boolean matches(String text, String regex) {
    return pattern(regex).matcher(text).matches();
  }

  @Patch(value = String.class, instance = true)
  static String replaceAll(String text, String regex, String replacement) {
    return pattern(regex).matcher(text).replaceAll(replacement);
  }

  private static Pattern pattern(String regex) {
    int slot = regex.hashCode() & PATTERNS.length - 1;
    if (PATTERNS[slot] == null || !PATTERNS[slot].pattern().equals(regex)) {
      PATTERNS[slot] = Pattern.compile(regex);
    }
    return PATTERNS[slot];
  }
}
