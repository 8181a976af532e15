package wasmill.udf;

/** Turns each record into one record. A job runs it as {@code flat_map}. */
@FunctionalInterface
public interface MapFunction<T, O> extends UserFunction {
  O map(T value) throws Exception;
}
