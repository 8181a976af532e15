package wasmill.udf.runtime;

import java.util.ArrayList;
import java.util.List;

/** An exception's stack trace, a frame to a line, without the frames of the SDK. */
final class Traceback {
  private static final int MAX_CAUSES = 8;

  private Traceback() {}

  static String of(Throwable error) {
    List<String> lines = new ArrayList<>();
    addFrames(error, lines);
    Throwable cause = error.getCause();
    for (int i = 0; i < MAX_CAUSES && cause != null; i++, cause = cause.getCause()) {
      lines.add("Caused by: " + cause);
      addFrames(cause, lines);
    }
    return String.join("\n", lines);
  }

  private static void addFrames(Throwable error, List<String> lines) {
    boolean isAtTop = true;
    for (StackTraceElement frame : error.getStackTrace()) {
      isAtTop &= isConstructing(frame, error);
      String owner = frame.getClassName();
      if (!isAtTop
          && !owner.isEmpty()
          && !owner.startsWith("wasmill.udf.")
          && !owner.startsWith("org.teavm.")
          && frame.getLineNumber() > 0) {
        lines.add(frame.toString());
      }
    }
  }

  /** TeaVM's traces begin inside the exception's own constructors. */
  private static boolean isConstructing(StackTraceElement frame, Throwable error) {
    for (Class<?> type = error.getClass(); type != null; type = type.getSuperclass()) {
      if (type.getName().equals(frame.getClassName())) {
        return frame.getMethodName().equals("<init>") || type == Throwable.class;
      }
    }
    return false;
  }
}
