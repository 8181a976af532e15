package wasmill.udf;

/** The job's log. In a unit test the lines go to standard error. */
public final class Log {
  private Log() {}

  /** Shows with {@code WASMILL_LOG=debug}. */
  public static void debug(String message) {
    write(0, message);
  }

  public static void info(String message) {
    write(1, message);
  }

  public static void warn(String message) {
    write(2, message);
  }

  public static void error(String message) {
    write(3, message);
  }

  // In a module, wasmill.udf.patches.SystemPatches replaces this.
  private static void write(int level, String message) {
    System.err.println(message);
  }
}
