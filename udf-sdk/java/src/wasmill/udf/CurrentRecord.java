package wasmill.udf;

import java.util.List;

/** What a record has beside its value. */
public interface CurrentRecord {
  /** The key as text, which is empty if there is none. */
  String key();

  /** The key, or null. */
  byte[] keyBytes();

  /** The key that the step's {@code key_by} replaced, or null. */
  String previousKey();

  /** The timestamp in epoch milliseconds, or null. */
  Long timestamp();

  /** The time window that the record or the accumulator belongs to, or null. */
  TimeWindow window();

  List<Header> headers();

  /** Which entry of the step's {@code input} list the record came by, from 0. */
  int inputIndex();
}
