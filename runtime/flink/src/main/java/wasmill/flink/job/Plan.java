package wasmill.flink.job;

import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.SortedMap;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.MapperFeature;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.PropertyNamingStrategies;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.json.JsonMapper;
import wasmill.flink.ValueType;

/**
 * A job that has passed every check, as runtime/wasmill/src/cli/submit/plan.rs writes it. Times are
 * in milliseconds and sizes in bytes. What a job leaves out is null.
 *
 * @param nodes by their numbers, each of which is above those of its inputs
 */
record Plan(
    int version,
    String name,
    boolean restores,
    long bufferTimeout,
    int maxRecord,
    Long latencyMarkers,
    String checkpointDir,
    Long checkpointEvery,
    Map<String, Module> modules,
    SortedMap<Integer, Node> nodes) {
  static final int VERSION = 2;

  /** The module and its files are named by their places in the job's jar. */
  record Module(
      String wasm,
      Map<String, String> files,
      long memory,
      long timeout,
      long openTimeout,
      long stack,
      long maxOutput,
      long maxState,
      int maxTimers,
      int logRate,
      long maxSize,
      long compileTimeout) {}

  enum Kind {
    SOURCE,
    FLAT_MAP,
    KEY,
    KEY_FUNCTION,
    SUM,
    MIN,
    MAX,
    COUNT,
    REDUCE,
    AGGREGATE,
    PROCESS,
    EVENT_TIME,
    SINK
  }

  /**
   * One operator of a step.
   *
   * @param type that of its main output
   * @param positions whether a function's outputs keep the positions of its inputs
   * @param extractor what it has the {@link Host} find in each record
   * @param settings what its state means, for {@link Settings}
   */
  record Node(
      Kind kind,
      String uid,
      String step,
      int parallelism,
      boolean chain,
      List<Input> inputs,
      ValueType type,
      boolean errorInput,
      boolean positions,
      Call call,
      String extractor,
      Map<String, String> settings,
      Window window,
      Watermarks watermarks,
      Source source,
      Sink sink) {}

  /** The main output has no name, and the input of a keyed node no partition. */
  record Input(int node, String output, String partition, int index) {}

  record Call(String module, String function, String config) {}

  record Window(
      String shape, long size, long slide, long offset, long lateness, Boolean eventTime) {}

  /** With no {@code outOfOrder}, the watermark waits for the end of input. */
  record Watermarks(Long outOfOrder, Long idle, boolean byPartition) implements Serializable {}

  enum Format {
    TEXT,
    JSONL,
    BYTES
  }

  record Source(
      String kind, Format format, Double rate, String address, List<File> files, Topic topic) {}

  record File(String name, String uri, long size) {}

  record Sink(
      String kind, Format format, boolean envelope, String folder, boolean appends, Topic topic) {}

  /** An offset is "earliest", "latest", "committed" or a time. */
  record Topic(
      String name,
      Map<String, String> properties,
      String start,
      String until,
      String transactionPrefix)
      implements Serializable {
    Properties clientProperties() {
      var all = new Properties();
      all.putAll(properties);
      return all;
    }
  }

  /** A member that this jar does not know is an error, so no setting is passed over. */
  static Plan parse(byte[] json) throws IOException {
    JsonMapper mapper =
        JsonMapper.builder()
            .enable(MapperFeature.ACCEPT_CASE_INSENSITIVE_ENUMS)
            .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
            .build();
    JsonNode tree = mapper.readTree(json);
    if (tree.path("version").asInt() != VERSION) {
      throw new JobException(
          "this wasmill writes plans of version %s, and the wasmill-flink.jar in Flink's lib/ reads version %d\nhelp: take both from one release"
              .formatted(tree.path("version"), VERSION));
    }
    return mapper.treeToValue(tree, Plan.class);
  }
}
