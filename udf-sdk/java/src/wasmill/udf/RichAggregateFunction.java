package wasmill.udf;

/**
 * An {@link AggregateFunction} that is also a {@link RichFunction}. It has its named states once
 * for each key and window, and {@code getResult} can only read them.
 */
public abstract class RichAggregateFunction<T, A, R> extends RichFunction
    implements AggregateFunction<T, A, R> {}
