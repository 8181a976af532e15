package wasmill.flink.job;

import java.io.IOException;
import java.io.Serializable;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.runtime.checkpoint.MasterTriggerRestoreHook;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.type.TypeReference;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.json.JsonMapper;

/**
 * What the state of each step means, such as its {@code key_by} or its {@code topic}. The
 * JobManager saves this in every checkpoint, as JSON, and refuses one that differs before any task
 * starts. A step or a setting that the checkpoint lacks is not compared.
 */
final class Settings
    implements MasterTriggerRestoreHook<Map<String, Map<String, String>>>, Serializable {
  private static final long serialVersionUID = 1L;

  static final String HELP = "change the job back, or submit it without `--restore`";

  /** By step, and then by name. */
  private final TreeMap<String, Map<String, String>> steps = new TreeMap<>();

  void put(String step, String name, String value) {
    steps.computeIfAbsent(step, any -> new TreeMap<>()).put(name, value);
  }

  static JobException refusal(String step, String name, String was, String is) {
    return new JobException.Permanent(
        "step `%s` has another %s: it was `%s` and is now `%s`\nhelp: %s"
            .formatted(step, name, was, is, HELP));
  }

  @Override
  public String getIdentifier() {
    return "wasmill-settings";
  }

  @Override
  public CompletableFuture<Map<String, Map<String, String>>> triggerCheckpoint(
      long checkpoint, long time, Executor executor) {
    return CompletableFuture.completedFuture(steps);
  }

  @Override
  public void restoreCheckpoint(long checkpoint, Map<String, Map<String, String>> saved) {
    if (saved == null) {
      return;
    }
    for (var step : steps.entrySet()) {
      for (var was : saved.getOrDefault(step.getKey(), Map.of()).entrySet()) {
        String is = step.getValue().getOrDefault(was.getKey(), "none");
        if (!is.equals(was.getValue())) {
          throw refusal(step.getKey(), was.getKey(), was.getValue(), is);
        }
      }
    }
  }

  @Override
  public SimpleVersionedSerializer<Map<String, Map<String, String>>>
      createCheckpointDataSerializer() {
    return new Serializer();
  }

  private static final class Serializer
      implements SimpleVersionedSerializer<Map<String, Map<String, String>>> {
    private static final JsonMapper JSON = new JsonMapper();

    @Override
    public int getVersion() {
      return 1;
    }

    @Override
    public byte[] serialize(Map<String, Map<String, String>> steps) throws IOException {
      return JSON.writeValueAsBytes(steps);
    }

    @Override
    public Map<String, Map<String, String>> deserialize(int version, byte[] json)
        throws IOException {
      if (version > getVersion()) {
        throw new JobException("a later release made this savepoint, of version " + version);
      }
      return JSON.readValue(json, new TypeReference<>() {});
    }
  }
}
