package wasmill.flink;

import org.apache.flink.runtime.throwable.ThrowableAnnotation;
import org.apache.flink.runtime.throwable.ThrowableType;

/** A module that cannot be used, a record that failed, or saved state that does not fit. */
public class WasmException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  WasmException(String message) {
    super(message);
  }

  WasmException(String message, Throwable cause) {
    super(message, cause);
  }

  /** One that a restart would only meet again, so Flink fails the job at once. */
  @ThrowableAnnotation(ThrowableType.NonRecoverableError)
  static final class Permanent extends WasmException {
    private static final long serialVersionUID = 1L;

    Permanent(String message) {
      super(message);
    }
  }
}
