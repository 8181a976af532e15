package wasmill.flink;

import java.io.Serializable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;

/** What {@code wasmill submit} needs beyond the API. It may change in any release. */
@Internal
public final class Internals {
  /**
   * A built-in reduce. It never changes an accumulator in place, and fails a record by throwing
   * {@link IllegalArgumentException}.
   */
  public interface Fold extends Serializable {
    /** It is saved with the state, and must be the same at a restore. */
    String name();

    /** Adds a record to an accumulator, which at first is null. */
    byte[] add(byte[] accumulator, WasmRecord record);

    /** Joins the accumulators of two sessions. */
    byte[] merge(byte[] earlier, byte[] later);

    /** A record with the value that an accumulator stands for. */
    WasmRecord result(byte[] accumulator);
  }

  private Internals() {}

  /** Loads the native library. */
  public static void load() {
    Native.load();
  }

  /** A record of these very arrays, unchecked. Each may be null. */
  public static WasmRecord record(ValueType type, byte[] key, byte[] value, byte[] attributes) {
    return new WasmRecord(
        type,
        key == null ? null : new WasmKey(key),
        value,
        attributes == null || attributes.length == 0 ? null : attributes);
  }

  /** The record's own array, or null. */
  public static byte[] key(WasmRecord record) {
    return record.key == null ? null : record.key.bytes;
  }

  /** The record's own array, or null. */
  public static byte[] value(WasmRecord record) {
    return record.value;
  }

  /** The record's own array, in the ABI's encoding, or null. */
  public static byte[] attributes(WasmRecord record) {
    return record.attributes;
  }

  /** The Kafka partition in the record's position. */
  public static int partition(WasmRecord record) {
    return Attributes.position(record.attributes).partition();
  }

  /** Says whether the outputs of a function keep the positions of its inputs. */
  public static void keepPositions(DataStream<WasmRecord> outputs, boolean keeps) {
    BatchingOperator.keepPositions(outputs, keeps);
  }

  /** The record for {@link Wasm#ERRORS} of a step with no function. {@code time} may be null. */
  public static WasmRecord error(
      String step, String message, WasmRecord record, Long time, boolean showInput) {
    return new Reporter(step, null, showInput)
        .report(record, time == null ? Abi.NO_TIME : time, new Fault(message));
  }

  /** What ends the job where nothing reads that error. */
  public static WasmException failure(WasmRecord error) {
    return Reporter.failure(error);
  }

  /** Whether anything reads the operator's {@link Wasm#ERRORS}. */
  public static boolean errorsAreRead(AbstractStreamOperator<?> operator) {
    return Outputs.isRead(operator, Wasm.ERRORS);
  }

  /** Runs a built-in reduce as {@link Wasm#reduce} runs a function. {@code window} may be null. */
  public static SingleOutputStreamOperator<WasmRecord> fold(
      DataStream<WasmRecord> input, Fold fold, WasmWindow window, boolean showInput) {
    var operator = new FoldOperator(fold, window == null ? WasmWindow.ROLLING : window, showInput);
    return Wasm.keyBy(input).transform(fold.name(), WasmRecord.TYPE, operator);
  }
}
