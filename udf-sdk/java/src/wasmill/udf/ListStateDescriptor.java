package wasmill.udf;

/** Describes a {@link ListState}. */
public final class ListStateDescriptor<T> extends Declaration {
  public ListStateDescriptor(String name, Class<T> type) {
    this(name, TypeInformation.of(type));
  }

  public ListStateDescriptor(String name, TypeInformation<T> type) {
    super(name, type);
  }
}
