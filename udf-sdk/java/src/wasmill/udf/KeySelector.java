package wasmill.udf;

/** Gives a record's key. A job runs it as {@code key_by = { function = "..." }}. */
@FunctionalInterface
public interface KeySelector<T, K> extends UserFunction {
  K getKey(T value) throws Exception;
}
