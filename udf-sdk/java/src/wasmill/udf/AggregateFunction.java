package wasmill.udf;

/** Folds a key's values of type {@code T} into an accumulator {@code A}, and that into a result. */
public interface AggregateFunction<T, A, R> extends UserFunction {
  A createAccumulator();

  /** Returns the new accumulator, which may be the old one, changed. */
  A add(T value, A accumulator) throws Exception;

  /** Returns the result, or null for none. */
  R getResult(A accumulator) throws Exception;

  /** Joins two accumulators. Only session windows and combining need it. */
  default A merge(A accumulator, A other) throws Exception {
    throw new UnsupportedOperationException("this aggregate has no merge");
  }
}
