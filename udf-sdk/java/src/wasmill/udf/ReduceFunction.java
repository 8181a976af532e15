package wasmill.udf;

/** Folds a key's values into one of the same type. The first value is taken as it is. */
@FunctionalInterface
public interface ReduceFunction<T> extends UserFunction {
  T reduce(T accumulated, T next) throws Exception;
}
