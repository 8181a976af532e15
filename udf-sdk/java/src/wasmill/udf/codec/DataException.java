package wasmill.udf.codec;

/** A value does not fit its type. The message says it all, so reports show no stack trace. */
public final class DataException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public DataException(String message) {
    super(message);
  }
}
