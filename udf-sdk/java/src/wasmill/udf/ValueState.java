package wasmill.udf;

/** One value. */
public interface ValueState<T> extends State {
  /** Returns the value, or null. */
  T value();

  /** Sets the value. Null clears it. */
  void update(T value);

  @Override
  ValueState<T> other();
}
