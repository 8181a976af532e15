package wasmill.udf.patches;

import java.time.Duration;
import java.time.Period;
import java.time.format.DateTimeParseException;
import java.util.regex.Matcher;

/** TeaVM's parsers for these two refuse the digit 9, and misread fractions. */
public final class TimePatches {
  private TimePatches() {}

  @Patch(Duration.class)
  static Duration parse(CharSequence text) {
    Matcher match =
        match("([-+]?)P(?=.)(?:ND)?(?:T(?=.)(?:NH)?(?:NM)?(?:N(?:[.,](\\d{0,9}))?S)?)?", text);
    String fraction = match.group(6) == null ? "" : match.group(6);
    long nanos = Long.parseLong(fraction + "0".repeat(9 - fraction.length()));
    try {
      Duration duration =
          Duration.ofDays(number(match, 2))
              .plusHours(number(match, 3))
              .plusMinutes(number(match, 4))
              .plusSeconds(number(match, 5))
              .plusNanos(nanos > 0 && match.group(5).startsWith("-") ? -nanos : nanos);
      return match.group(1).equals("-") ? duration.negated() : duration;
    } catch (ArithmeticException | NumberFormatException e) {
      throw unreadable(text);
    }
  }

  /** A class of its own, since the two methods differ only in what they return. */
  public static final class Periods {
    private Periods() {}

    @Patch(Period.class)
    static Period parse(CharSequence text) {
      Matcher match = match("([-+]?)P(?=.)(?:NY)?(?:NM)?(?:NW)?(?:ND)?", text);
      try {
        Period period =
            Period.ZERO
                .plusYears(number(match, 2))
                .plusMonths(number(match, 3))
                .plusDays(Math.multiplyExact(number(match, 4), 7))
                .plusDays(number(match, 5));
        return match.group(1).equals("-") ? period.negated() : period;
      } catch (ArithmeticException | NumberFormatException e) {
        throw unreadable(text);
      }
    }
  }

  /** In the pattern, N stands for a group with a signed number. */
  private static Matcher match(String pattern, CharSequence text) {
    Matcher match =
        StringPatches.pattern(pattern.replace("N", "([-+]?\\d+)"))
            .matcher(text.toString().toUpperCase());
    if (!match.matches()) {
      throw unreadable(text);
    }
    return match;
  }

  private static long number(Matcher match, int group) {
    return match.group(group) == null ? 0 : Long.parseLong(match.group(group));
  }

  private static DateTimeParseException unreadable(CharSequence text) {
    return new DateTimeParseException("Text cannot be parsed: " + text, text, 0);
  }
}
