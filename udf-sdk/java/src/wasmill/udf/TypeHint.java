package wasmill.udf;

/** Captures a generic type, as in {@code TypeInformation.of(new TypeHint<List<Long>>() {})}. */
public abstract class TypeHint<T> {}
