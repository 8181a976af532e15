package wasmill.flink.job;

import org.apache.flink.runtime.throwable.ThrowableAnnotation;
import org.apache.flink.runtime.throwable.ThrowableType;

/** A failure whose message is ready for {@code wasmill submit} to show. */
class JobException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  JobException(String message) {
    super(message);
  }

  JobException(String doing, Throwable cause) {
    super(doing + ": " + cause.getMessage(), cause);
  }

  /** One that a restart would only meet again, so Flink fails the job at once. */
  @ThrowableAnnotation(ThrowableType.NonRecoverableError)
  static final class Permanent extends JobException {
    private static final long serialVersionUID = 1L;

    Permanent(String message) {
      super(message);
    }

    Permanent(String doing, Throwable cause) {
      super(doing, cause);
    }
  }
}
