package wasmill.flink.job;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.MetricOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.core.execution.CheckpointingMode;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import wasmill.flink.WasmLimits;
import wasmill.flink.WasmModule;

/** The entry point of the jar that {@code wasmill submit} uploads. The JobManager runs it. */
@Internal
public final class Main {
  private Main() {}

  /** Starts the job whose plan and modules are in the jar. */
  public static void main(String[] arguments) throws Exception {
    Plan plan = Plan.parse(shipped("wasmill/plan.json"));
    Map<String, WasmModule> modules = new HashMap<>();
    for (var module : plan.modules().entrySet()) {
      modules.put(module.getKey(), load(module.getKey(), module.getValue(), plan.maxRecord()));
    }
    var env = StreamExecutionEnvironment.getExecutionEnvironment(settings(plan));
    env.setBufferTimeout(plan.bufferTimeout());
    new Builder(env, plan, modules).build();
    env.executeAsync(plan.name());
  }

  private static Configuration settings(Plan plan) {
    var settings = new Configuration();
    settings.set(ExecutionOptions.RUNTIME_MODE, RuntimeExecutionMode.STREAMING);
    // Records are immutable, so a chain need not copy them.
    settings.set(PipelineOptions.OBJECT_REUSE, true);
    if (plan.latencyMarkers() != null) {
      settings.set(MetricOptions.LATENCY_INTERVAL, Duration.ofMillis(plan.latencyMarkers()));
    }
    if (plan.checkpointDir() != null) {
      settings.set(CheckpointingOptions.CHECKPOINT_STORAGE, "filesystem");
      settings.set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, plan.checkpointDir());
      settings.set(
          CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofMillis(plan.checkpointEvery()));
      settings.set(
          CheckpointingOptions.CHECKPOINTING_CONSISTENCY_MODE, CheckpointingMode.EXACTLY_ONCE);
      settings.set(
          CheckpointingOptions.EXTERNALIZED_CHECKPOINT_RETENTION,
          ExternalizedCheckpointRetention.RETAIN_ON_CANCELLATION);
    }
    return settings;
  }

  private static WasmModule load(String name, Plan.Module terms, int maxRecord) throws IOException {
    WasmLimits limits =
        WasmLimits.defaults()
            .withMemory(new MemorySize(terms.memory()))
            .withTimeout(Duration.ofMillis(terms.timeout()))
            .withOpenTimeout(Duration.ofMillis(terms.openTimeout()))
            .withStack(new MemorySize(terms.stack()))
            .withMaxOutput(new MemorySize(terms.maxOutput()))
            .withMaxState(new MemorySize(terms.maxState()))
            .withMaxRecord(new MemorySize(maxRecord))
            .withMaxTimers(terms.maxTimers())
            .withLogRate(terms.logRate())
            .withMaxSize(new MemorySize(terms.maxSize()))
            .withCompileTimeout(Duration.ofMillis(terms.compileTimeout()));
    WasmModule module = WasmModule.of(name, shipped(terms.wasm()), limits);
    for (var file : terms.files().entrySet()) {
      module = module.withFile(file.getKey(), shipped(file.getValue()));
    }
    return module;
  }

  private static byte[] shipped(String name) throws IOException {
    ClassLoader jar = Thread.currentThread().getContextClassLoader();
    try (InputStream file = jar.getResourceAsStream(name)) {
      return requireNonNull(file, "the job's jar has no " + name).readAllBytes();
    }
  }
}
