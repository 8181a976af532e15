package wasmill.flink;

import static java.util.Objects.requireNonNull;

import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.util.OutputTag;

/**
 * Runs WebAssembly functions on streams.
 *
 * <pre>{@code
 * WasmModule words = WasmModule.load(Path.of("wordcount.wasm"));
 * var pairs = Wasm.flatMap(lines.map(WasmRecord::ofText), words.function("split"));
 * Wasm.reduce(pairs, words.function("add")).uid("count").print();
 * }</pre>
 *
 * <p>Each method opens the function once, and throws {@link WasmException} if it is of another kind
 * or refuses its config. The keyed ones partition their input by the records' keys.
 */
public final class Wasm {
  /** The records that failed, as JSON. If nothing reads it, such a record fails the job. */
  public static final OutputTag<WasmRecord> ERRORS = new OutputTag<>("errors", WasmRecord.TYPE);

  /** The records that came too late for any window. If nothing reads it, they are dropped. */
  public static final OutputTag<WasmRecord> LATE = new OutputTag<>("late", WasmRecord.TYPE);

  private Wasm() {}

  /** Runs a {@code flat_map} function: one record in, any number out. */
  public static SingleOutputStreamOperator<WasmRecord> flatMap(
      DataStream<WasmRecord> input, WasmFunction function) {
    check(function, "flat_map");
    return add(input, function, new FlatMapOperator(function, false));
  }

  /**
   * Gives each record the key that a {@code flat_map} function picks: that of its one output, or
   * else that output's value as text.
   */
  public static SingleOutputStreamOperator<WasmRecord> rekey(
      DataStream<WasmRecord> input, WasmFunction function) {
    check(function, "flat_map");
    return add(input, function, new FlatMapOperator(function, true));
  }

  /** Runs a {@code reduce} function, and emits the key's running result for every record. */
  public static SingleOutputStreamOperator<WasmRecord> reduce(
      DataStream<WasmRecord> input, WasmFunction function) {
    return reduce(input, function, WasmWindow.ROLLING);
  }

  /** Runs a {@code reduce} function in windows. */
  public static SingleOutputStreamOperator<WasmRecord> reduce(
      DataStream<WasmRecord> input, WasmFunction function, WasmWindow window) {
    check(function, "reduce");
    return fold(input, function, window);
  }

  /** Runs an {@code aggregate} function, and emits the key's running result for every record. */
  public static SingleOutputStreamOperator<WasmRecord> aggregate(
      DataStream<WasmRecord> input, WasmFunction function) {
    return aggregate(input, function, WasmWindow.ROLLING);
  }

  /** Runs an {@code aggregate} function in windows. Sessions need one that can merge. */
  public static SingleOutputStreamOperator<WasmRecord> aggregate(
      DataStream<WasmRecord> input, WasmFunction function, WasmWindow window) {
    check(function, "aggregate");
    return fold(input, function, window);
  }

  /** Runs a {@code process} function, which has state and timers for each key. */
  public static SingleOutputStreamOperator<WasmRecord> process(
      DataStream<WasmRecord> input, WasmFunction function) {
    check(function, "process");
    return add(keyBy(input), function, new ProcessOperator(function));
  }

  /** Partitions records for Flink's own keyed operators. One with no key gets the empty key. */
  public static KeyedStream<WasmRecord, WasmKey> keyBy(DataStream<WasmRecord> input) {
    return input.keyBy(record -> record.key == null ? WasmKey.EMPTY : record.key, WasmKey.TYPE);
  }

  private static SingleOutputStreamOperator<WasmRecord> fold(
      DataStream<WasmRecord> input, WasmFunction function, WasmWindow window) {
    if (requireNonNull(window).merges() && !function.signature.merge()) {
      throw new WasmException("session windows need `merge`, and `" + function + "` has none");
    }
    // Positions would triple the size of a word in the shuffle.
    BatchingOperator.keepPositions(input, false);
    return add(keyBy(input), function, new FoldOperator(function, window));
  }

  private static void check(WasmFunction function, String kind) {
    if (!function.signature.kind().equals(kind)) {
      throw new WasmException(
          "`%s` is of the kind %s, and this needs %s"
              .formatted(function, function.signature.kind(), kind));
    }
    new Guest(function, function.toString()).close();
  }

  private static SingleOutputStreamOperator<WasmRecord> add(
      DataStream<WasmRecord> input, WasmFunction function, BatchingOperator operator) {
    return input.transform(function.toString(), WasmRecord.TYPE, operator);
  }
}
