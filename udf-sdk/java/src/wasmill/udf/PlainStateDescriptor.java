package wasmill.udf;

/**
 * Describes the plain state of a keyed process function: one value without a name, which comes with
 * the key's records. It suits a small value that most records need.
 */
public final class PlainStateDescriptor<T> extends Declaration {
  public PlainStateDescriptor(Class<T> type) {
    this(TypeInformation.of(type));
  }

  public PlainStateDescriptor(TypeInformation<T> type) {
    super("", type);
  }
}
