package wasmill.udf;

/** Passes on the records that it accepts, unchanged. A job runs it as {@code flat_map}. */
@FunctionalInterface
public interface FilterFunction<T> extends UserFunction {
  boolean filter(T value) throws Exception;
}
