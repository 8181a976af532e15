package wasmill.udf;

/** Describes a {@link ValueState}. */
public final class ValueStateDescriptor<T> extends Declaration {
  public ValueStateDescriptor(String name, Class<T> type) {
    this(name, TypeInformation.of(type));
  }

  public ValueStateDescriptor(String name, TypeInformation<T> type) {
    super(name, type);
  }
}
