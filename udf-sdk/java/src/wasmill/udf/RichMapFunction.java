package wasmill.udf;

/** A {@link MapFunction} that is also a {@link RichFunction}. */
public abstract class RichMapFunction<T, O> extends RichFunction implements MapFunction<T, O> {}
