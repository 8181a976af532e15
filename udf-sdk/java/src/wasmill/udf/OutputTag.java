package wasmill.udf;

/**
 * Names a side output, which a step reads as {@code input = "ID.NAME"}. Write either {@code new
 * OutputTag<>("big", Types.LONG)} or {@code new OutputTag<Long>("big") {}}.
 */
public class OutputTag<T> extends Declaration {
  /** For an anonymous subclass, which gives the type. */
  protected OutputTag(String name) {
    super(name, null);
  }

  public OutputTag(String name, Class<T> type) {
    this(name, TypeInformation.of(type));
  }

  public OutputTag(String name, TypeInformation<T> type) {
    super(name, type);
  }
}
