package wasmill.udf.patches;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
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

  @Patch(value = String.class, instance = true)
  static String substring(String text, int begin, int end) {
    if (begin < 0 || begin > end || end > text.length()) {
      throw new StringIndexOutOfBoundsException(
          "begin " + begin + ", end " + end + ", length " + text.length());
    }
    if (end - begin == text.length()) {
      return text;
    }
    String part = new String();
    Intrinsics.setChars(part, text, begin, end);
    return part;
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
    boolean isLiteral = regex.length() == 1 && ".$|()[{^?*+\\".indexOf(regex.charAt(0)) < 0;
    if (!isLiteral) {
      return split(pattern(regex), text, limit);
    }
    List<String> parts = new ArrayList<>();
    int start = 0;
    for (int end;
        parts.size() + 1 != limit && (end = text.indexOf(regex.charAt(0), start)) >= 0;
        start = end + 1) {
      parts.add(text.substring(start, end));
    }
    return withLastPart(parts, text.substring(start), limit);
  }

  @Patch(value = Pattern.class, instance = true)
  static String[] split(Pattern pattern, CharSequence input, int limit) {
    String text = input.toString();
    List<String> parts = new ArrayList<>();
    int start = 0;
    for (Matcher match = pattern.matcher(text); parts.size() + 1 != limit && match.find(); ) {
      if (match.end() > 0) {
        parts.add(text.substring(start, match.start()));
        start = match.end();
      }
    }
    return withLastPart(parts, text.substring(start), limit);
  }

  private static String[] withLastPart(List<String> parts, String last, int limit) {
    boolean dropsEmptyEnd = limit == 0 && !parts.isEmpty();
    parts.add(last);
    while (dropsEmptyEnd && !parts.isEmpty() && parts.get(parts.size() - 1).isEmpty()) {
      parts.remove(parts.size() - 1);
    }
    return parts.toArray(new String[0]);
  }

  @Patch(value = String.class, instance = true)
  static boolean startsWith(String text, String prefix, int offset) {
    return text.regionMatches(offset, prefix, 0, prefix.length());
  }

  @Patch(value = StringBuilder.class, instance = true)
  static StringBuilder reverse(StringBuilder builder) {
    String text = builder.toString();
    builder.setLength(0);
    for (int end = text.length(), start; end > 0; end = start) {
      start = end - Character.charCount(text.codePointBefore(end));
      builder.append(text, start, end);
    }
    return builder;
  }

  @Patch(value = String.class, instance = true)
  static boolean matches(String text, String regex) {
    return pattern(regex).matcher(text).matches();
  }

  @Patch(value = String.class, instance = true)
  static String replaceAll(String text, String regex, String replacement) {
    return pattern(regex).matcher(text).replaceAll(replacement);
  }

  static Pattern pattern(String regex) {
    int slot = regex.hashCode() & PATTERNS.length - 1;
    if (PATTERNS[slot] == null || !PATTERNS[slot].pattern().equals(regex)) {
      PATTERNS[slot] = Pattern.compile(regex);
    }
    return PATTERNS[slot];
  }
}
