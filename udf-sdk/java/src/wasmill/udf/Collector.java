package wasmill.udf;

/** An output. A record inherits the key and the timestamp of its input, unless it sets its own. */
@FunctionalInterface
public interface Collector<T> {
  void collect(Metadata metadata, T value);

  default void collect(T value) {
    collect(new Metadata(), value);
  }

  /** Emits a record with a key of its own. */
  default void collect(String key, T value) {
    collect(new Metadata().key(key), value);
  }
}
