package wasmill.udf;

/** A {@link ReduceFunction} that is also a {@link RichFunction}. */
public abstract class RichReduceFunction<T> extends RichFunction implements ReduceFunction<T> {}
