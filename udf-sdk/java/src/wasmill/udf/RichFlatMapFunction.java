package wasmill.udf;

/** A {@link FlatMapFunction} that is also a {@link RichFunction}. */
public abstract class RichFlatMapFunction<T, O> extends RichFunction
    implements FlatMapFunction<T, O> {}
