package wasmill.udf;

/**
 * A state of the current key, which the host keeps. What you read from it is a copy: to change it,
 * put it back. A record that fails has no effect on any state.
 */
public interface State {
  void clear();

  /** During an aggregate's {@code merge}, this state of the other accumulator, to read. */
  State other();
}
