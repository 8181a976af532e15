package wasmill.udf;

/** A {@link FilterFunction} that is also a {@link RichFunction}. */
public abstract class RichFilterFunction<T> extends RichFunction implements FilterFunction<T> {}
