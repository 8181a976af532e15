package wasmill.flink;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.Serializable;
import java.time.Duration;
import java.util.TreeMap;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * What a module's functions may use, as docs/reference/sandbox.md describes it. It is immutable. A
 * value out of range is an {@link IllegalArgumentException}.
 */
public final class WasmLimits implements Serializable {
  private static final long serialVersionUID = 1L;
  private static final long MIB = 1 << 20;
  private static final long GIB = 1 << 30;

  /** By their names in a job file. The sandbox has the defaults of those that only it reads. */
  private final TreeMap<String, Serializable> values;

  private WasmLimits(TreeMap<String, Serializable> values) {
    this.values = values;
  }

  /** The limits that a job file has by default. */
  public static WasmLimits defaults() {
    return new WasmLimits(new TreeMap<>())
        .withMemory(MemorySize.ofMebiBytes(256))
        .withMaxSize(MemorySize.ofMebiBytes(64))
        .withMaxRecord(MemorySize.ofMebiBytes(16))
        .withMaxTimers(100_000);
  }

  /** All linear memory of one instance: 256 MiB by default, and up to 4 GiB. */
  public WasmLimits withMemory(MemorySize size) {
    return with("memory", size, 4 * GIB);
  }

  /** The time for one record or timer: 3 s by default. */
  public WasmLimits withTimeout(Duration time) {
    return with("timeout", time);
  }

  /** The time to start an instance and run {@code open}: 30 s by default. */
  public WasmLimits withOpenTimeout(Duration time) {
    return with("open_timeout", time);
  }

  /** The Wasm call stack: 1 MiB by default, and up to 32 MiB. */
  public WasmLimits withStack(MemorySize size) {
    return with("stack", size, 32 * MIB);
  }

  /** All that a function returns for one record: 64 MiB by default, and up to 1 GiB. */
  public WasmLimits withMaxOutput(MemorySize size) {
    return with("max_output", size, GIB);
  }

  /** One key's state or accumulator: 16 MiB by default, and up to 1 GiB. */
  public WasmLimits withMaxState(MemorySize size) {
    return with("max_state", size, GIB);
  }

  /** The key and value of one record, in or out: 16 MiB by default, and up to 1 GiB. */
  public WasmLimits withMaxRecord(MemorySize size) {
    return with("max_record", size, GIB);
  }

  /** The pending timers of one key: 100,000 by default. */
  public WasmLimits withMaxTimers(int timers) {
    return withCount("max_timers", timers);
  }

  /** Log lines a second, for each subtask: 100 by default. 0 silences the module. */
  public WasmLimits withLogRate(int lines) {
    return withCount("log_rate", lines);
  }

  /** The module's file: 64 MiB by default, and up to 1 GiB. */
  public WasmLimits withMaxSize(MemorySize size) {
    return with("max_size", size, GIB);
  }

  /** The time to compile the module: 120 s by default. */
  public WasmLimits withCompileTimeout(Duration time) {
    return with("compile_timeout", time);
  }

  private WasmLimits with(String name, MemorySize size, long most) {
    long bytes = size.getBytes();
    checkArgument(
        bytes > 0 && bytes <= most, "`%s` must be from 1 byte to %s MiB", name, most / MIB);
    return put(name, bytes);
  }

  private WasmLimits with(String name, Duration time) {
    checkArgument(time.compareTo(Duration.ZERO) > 0, "`%s` must be more than zero", name);
    return put(name, time);
  }

  private WasmLimits withCount(String name, long count) {
    checkArgument(count >= 0, "`%s` cannot be negative", name);
    return put(name, count);
  }

  private WasmLimits put(String name, Serializable value) {
    var changed = new TreeMap<>(values);
    changed.put(name, value);
    return new WasmLimits(changed);
  }

  long memory() {
    return (Long) values.get("memory");
  }

  int maxSize() {
    return ((Long) values.get("max_size")).intValue();
  }

  int maxRecord() {
    return ((Long) values.get("max_record")).intValue();
  }

  int maxTimers() {
    return ((Long) values.get("max_timers")).intValue();
  }

  /** As the sandbox reads them. */
  ObjectNode toJson() {
    ObjectNode json = Json.object();
    values.forEach(
        (name, value) -> {
          if (value instanceof Duration time) {
            json.putObject(name).put("secs", time.getSeconds()).put("nanos", time.getNano());
          } else {
            json.put(name, (Long) value);
          }
        });
    return json;
  }
}
