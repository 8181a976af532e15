package wasmill.flink.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.ref.Cleaner;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import wasmill.flink.Internals;
import wasmill.flink.WasmException;
import wasmill.flink.WasmRecord;
import wasmill.flink.job.Plan.Format;

/**
 * The engine's own code for keys, times, numbers and formats, whose source in
 * runtime/flink/native/src/job describes each method. One thread at a time may use an instance.
 */
final class Host {
  /** Flink's timestamp of a record that has none. */
  static final long NO_TIME = Long.MIN_VALUE;

  // Watermark generators and folds are never told that they are done with.
  private static final Cleaner CLEANER = Cleaner.create();

  private final long handle;

  private Host(long handle) {
    this.handle = handle;
    CLEANER.register(this, () -> free(handle));
  }

  /** One that can {@link #find} what a node's `extractor` describes. */
  static Host extractor(String spec) {
    Internals.load();
    return new Host(openExtractor(spec.getBytes(UTF_8)));
  }

  /** One that cuts what it is {@link #push pushed} into {@link #rows}. */
  static Host reader(Format format, int maxRecord) {
    Internals.load();
    return new Host(openRows(format == Format.JSONL, maxRecord));
  }

  /**
   * A key, a timestamp or a number.
   *
   * @throws WasmException if the record fails
   */
  byte[] find(WasmRecord record, long time) {
    return find(handle, Internals.value(record), time);
  }

  void push(byte[] bytes, boolean pauses) {
    push(handle, bytes, pauses);
  }

  ByteBuffer rows() {
    return littleEndian(rows(handle));
  }

  static ByteBuffer littleEndian(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Why a value from Kafka is not of its format, or null. The library must be loaded. */
  static String misfit(Format format, byte[] value) {
    try {
      if (value != null && format != Format.BYTES) {
        check(format == Format.JSONL, value);
      }
      return null;
    } catch (WasmException e) {
      return e.getMessage();
    }
  }

  /** A record's line, with its end. The library must be loaded. */
  static byte[] line(Format format, boolean envelope, WasmRecord record, long time) {
    return line(
        format == Format.JSONL,
        envelope,
        record.type().ordinal(),
        Internals.key(record),
        Internals.value(record),
        Internals.attributes(record),
        time);
  }

  private static native long openExtractor(byte[] spec);

  private static native long openRows(boolean isJson, int maxRecord);

  // These three are not static, so that the cleaner cannot free a handle that is in use.

  private native byte[] find(long handle, byte[] value, long time);

  private native void push(long handle, byte[] bytes, boolean pauses);

  private native byte[] rows(long handle);

  private static native void free(long handle);

  private static native void check(boolean isJson, byte[] value);

  private static native byte[] line(
      boolean isJson,
      boolean envelope,
      int type,
      byte[] key,
      byte[] value,
      byte[] attributes,
      long time);
}
