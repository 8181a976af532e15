package wasmill.udf;

/** Turns each record into any number of records. A job runs it as {@code flat_map}. */
@FunctionalInterface
public interface FlatMapFunction<T, O> extends UserFunction {
  void flatMap(T value, Collector<O> out) throws Exception;
}
