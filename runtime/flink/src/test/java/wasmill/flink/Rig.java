package wasmill.flink;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.util.KeyedOneInputStreamOperatorTestHarness;
import org.apache.flink.util.InstantiationUtil;
import org.apache.flink.util.OutputTag;

/** One operator, built through the public API, in Flink's test harness. Its name is "step". */
final class Rig implements AutoCloseable {
  static final Path REPO = Path.of("../..");
  private static final Map<String, WasmModule> MODULES = new ConcurrentHashMap<>();

  /** Adds the operator to a stream. */
  interface Step extends Function<DataStream<WasmRecord>, DataStream<WasmRecord>> {}

  final KeyedOneInputStreamOperatorTestHarness<WasmKey, WasmRecord, WasmRecord> harness;

  static Path file(String module) {
    return REPO.resolve("target/wasm/" + module + ".wasm");
  }

  static WasmModule module(String name, WasmLimits limits) {
    try {
      return WasmModule.load(file(name), limits);
    } catch (IOException e) {
      throw new UncheckedIOException("run `make examples test-guests` first", e);
    }
  }

  static WasmFunction function(String module, String name) {
    return MODULES.computeIfAbsent(module, it -> module(it, WasmLimits.defaults())).function(name);
  }

  static DataStream<WasmRecord> stream() {
    return new StreamExecutionEnvironment().fromData(WasmRecord.ofText(""));
  }

  static WasmRecord text(String key, String value) {
    return WasmRecord.ofText(value).withKey(key);
  }

  static WasmRecord number(String key, long value) {
    return WasmRecord.ofLong(value).withKey(key);
  }

  /** An operator whose errors and late records are read. */
  Rig(Step step) throws Exception {
    this(step, null);
  }

  Rig(Step step, OperatorSubtaskState saved) throws Exception {
    this(step, saved, List.of(Wasm.ERRORS, Wasm.LATE), 1, 0);
  }

  @SuppressWarnings("unchecked") // Every step here is such a transformation.
  Rig(
      Step step,
      OperatorSubtaskState saved,
      List<OutputTag<WasmRecord>> read,
      int subtasks,
      int index)
      throws Exception {
    var node =
        (OneInputTransformation<WasmRecord, WasmRecord>) step.apply(stream()).getTransformation();
    // As on its way to a TaskManager.
    var factory = InstantiationUtil.clone(node.getOperatorFactory());
    harness =
        new KeyedOneInputStreamOperatorTestHarness<>(
            factory, WasmRecord::key, WasmKey.TYPE, 128, subtasks, index);
    harness.getStreamConfig().setOperatorName("step");
    read.forEach(
        tag -> harness.getStreamConfig().setTypeSerializerSideOut(tag, RecordSerializer.INSTANCE));
    harness.getStreamConfig().serializeAllConfigs();
    harness.setup(RecordSerializer.INSTANCE);
    harness.setProcessingTime(0);
    try {
      harness.initializeState(saved);
      harness.open();
    } catch (Exception e) {
      close();
      throw e;
    }
  }

  Rig send(WasmRecord... records) throws Exception {
    for (WasmRecord record : records) {
      harness.processElement(new StreamRecord<>(record));
    }
    return this;
  }

  Rig send(String... lines) throws Exception {
    for (String line : lines) {
      send(WasmRecord.ofText(line));
    }
    return this;
  }

  Rig at(long time, WasmRecord record) throws Exception {
    harness.processElement(record, time);
    return this;
  }

  Rig watermark(long time) throws Exception {
    harness.processWatermark(time);
    return this;
  }

  Rig clock(long time) throws Exception {
    harness.setProcessingTime(time);
    return this;
  }

  Rig flush() throws Exception {
    harness.prepareSnapshotPreBarrier(1);
    return this;
  }

  Rig end() throws Exception {
    watermark(Long.MAX_VALUE).harness.getOperator().finish();
    return this;
  }

  OperatorSubtaskState snapshot() throws Exception {
    return flush().harness.snapshot(1, 1);
  }

  /** Takes the main output, with its watermarks. */
  List<Object> elements() {
    List<Object> elements = List.copyOf(harness.getOutput());
    harness.getOutput().clear();
    return elements;
  }

  /** Takes the main output's records. */
  List<StreamRecord<WasmRecord>> records() {
    return take(harness.getRecordOutput(), harness.getOutput());
  }

  List<StreamRecord<WasmRecord>> records(OutputTag<WasmRecord> tag) {
    var queue = harness.getSideOutput(tag);
    return queue == null ? List.of() : take(queue, queue);
  }

  private static <T> List<T> take(Collection<T> items, Collection<?> source) {
    List<T> taken = new ArrayList<>(items);
    source.clear();
    return taken;
  }

  /** Takes the main output's records, as {@link #show} spells them. */
  List<String> lines() {
    return records().stream().map(Rig::show).toList();
  }

  List<String> lines(OutputTag<WasmRecord> tag) {
    return records(tag).stream().map(Rig::show).toList();
  }

  List<JsonNode> errors() {
    return records(Wasm.ERRORS).stream()
        .map(error -> Json.parse(error.getValue().asBytes()))
        .toList();
  }

  /** The {@code error} member of each. */
  List<String> reasons() {
    return errors().stream().map(error -> error.get("error").asText()).toList();
  }

  /** {@code KEY=VALUE@TIME} for a record. */
  static String show(Object element) {
    if (element instanceof StreamRecord<?> it) {
      return it.getValue().toString().replace('\t', '=')
          + (it.hasTimestamp() ? "@" + it.getTimestamp() : "");
    }
    return element instanceof Watermark mark
        ? "watermark " + mark.getTimestamp()
        : element.toString();
  }

  /** As when a task fails: the harness's own method would first finish the operator. */
  @Override
  public void close() {
    try {
      harness.getOperator().close();
      harness.getEnvironment().close();
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }
}
