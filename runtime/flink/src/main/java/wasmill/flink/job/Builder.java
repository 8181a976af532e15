package wasmill.flink.job;

import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.ProcessingTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingProcessingTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingProcessingTimeWindows;
import wasmill.flink.Internals;
import wasmill.flink.Wasm;
import wasmill.flink.WasmFunction;
import wasmill.flink.WasmModule;
import wasmill.flink.WasmRecord;
import wasmill.flink.WasmWindow;
import wasmill.flink.job.Plan.Node;

/** Adds the operators of a plan's nodes to a job. */
final class Builder {
  private final StreamExecutionEnvironment env;
  private final Plan plan;
  private final Map<String, WasmModule> modules;
  private final Map<Integer, SingleOutputStreamOperator<WasmRecord>> operators = new HashMap<>();
  private final Map<Integer, KafkaTopicSource> topics = new HashMap<>();
  private final Settings settings = new Settings();

  Builder(StreamExecutionEnvironment env, Plan plan, Map<String, WasmModule> modules) {
    this.env = env;
    this.plan = plan;
    this.modules = modules;
  }

  void build() throws IOException {
    for (var entry : plan.nodes().entrySet()) {
      Node node = entry.getValue();
      node.settings().forEach((name, value) -> settings.put(node.step(), name, value));
      SingleOutputStreamOperator<?> head;
      if (node.kind() == Plan.Kind.SINK) {
        head = Sinks.add(input(node), node, plan.restores(), settings);
      } else {
        // An operator's name is the step in its errors.
        var operator = operator(entry.getKey(), node).name(node.step());
        operators.put(entry.getKey(), operator.setParallelism(node.parallelism()));
        // A source's own state has the step's id, and this is the operator behind it.
        head = operator.uid(node.uid() + (node.source() == null ? "" : ":rows"));
      }
      if (!node.chain() && node.source() == null) {
        head.startNewChain();
      }
    }
    // Last, since the API guesses at this whenever a fold is added.
    operators.forEach(
        (number, it) -> Internals.keepPositions(it, plan.nodes().get(number).positions()));
  }

  private SingleOutputStreamOperator<WasmRecord> operator(int number, Node node) {
    if (node.source() != null) {
      return source(number, node);
    }
    DataStream<WasmRecord> input = input(node);
    WasmWindow window = node.window() == null ? null : window(node.window());
    return switch (node.kind()) {
      case FLAT_MAP -> Wasm.flatMap(input, function(node));
      case KEY -> input.transform("key", WasmRecord.TYPE, new KeyOperator(node));
      case KEY_FUNCTION -> Wasm.rekey(input, function(node));
      case EVENT_TIME -> input.transform("time", WasmRecord.TYPE, new TimeOperator(node));
      case PROCESS -> Wasm.process(input, function(node));
      case REDUCE ->
          window == null
              ? Wasm.reduce(input, function(node))
              : Wasm.reduce(input, function(node), window);
      case AGGREGATE ->
          window == null
              ? Wasm.aggregate(input, function(node))
              : Wasm.aggregate(input, function(node), window);
      default -> Internals.fold(input, new Builtin(node), window, node.errorInput());
    };
  }

  private SingleOutputStreamOperator<WasmRecord> source(int number, Node node) {
    if (node.source().topic() != null) {
      topics.put(number, KafkaTopicSource.lookUp(node, plan.maxRecord()));
      settings.put(node.step(), "topic id", topics.get(number).topicId());
    }
    Node time = null;
    boolean deals = false;
    for (Node other : plan.nodes().values()) {
      if (other.watermarks() != null
          && other.watermarks().byPartition()
          && sourceOf(other) == number) {
        time = readsSource(other) ? other : time;
        deals |= !readsSource(other);
      }
    }
    return Sources.add(env, node, plan.maxRecord(), topics.get(number), time, deals);
  }

  /** For a node that has one input, as all before it have. */
  private int sourceOf(Node node) {
    int before = node.inputs().get(0).node();
    return readsSource(node) ? before : sourceOf(plan.nodes().get(before));
  }

  private boolean readsSource(Node node) {
    return plan.nodes().get(node.inputs().get(0).node()).source() != null;
  }

  private DataStream<WasmRecord> input(Node node) {
    return node.inputs().stream().map(it -> edge(it, node)).reduce(Builder::union).orElseThrow();
  }

  @SuppressWarnings("unchecked") // The array of the variable arguments is only read.
  private static DataStream<WasmRecord> union(DataStream<WasmRecord> a, DataStream<WasmRecord> b) {
    return a.union(b);
  }

  private DataStream<WasmRecord> edge(Plan.Input input, Node consumer) {
    DataStream<WasmRecord> stream = output(input.node(), input.output());
    int index = input.index();
    if (index > 0 && consumer.call() != null) {
      stream =
          stream
              .map(record -> record.withInputIndex(index), WasmRecord.TYPE)
              .name(consumer.step() + ": input " + index)
              .setParallelism(plan.nodes().get(input.node()).parallelism());
    }
    if (input.partition() == null) {
      return stream;
    }
    return switch (input.partition()) {
      case "forward" -> stream.forward();
      case "rebalance" -> stream.rebalance();
      case "rescale" -> stream.rescale();
      case "broadcast" -> stream.broadcast();
      case "global" -> stream.global();
      default -> throw new JobException("there is no partitioner " + input.partition());
    };
  }

  private DataStream<WasmRecord> output(int number, String name) {
    var operator = operators.get(number);
    Node node = plan.nodes().get(number);
    if (name != null) {
      return operator.getSideOutput(
          switch (name) {
            case "errors" -> Wasm.ERRORS;
            case "late" -> Wasm.LATE;
            default -> function(node).output(name);
          });
    }
    Plan.Watermarks terms = node.watermarks();
    if (terms == null || (terms.byPartition() && readsSource(node))) {
      return operator;
    }
    return operator
        .assignTimestampsAndWatermarks(
            terms.byPartition()
                ? PartitionWatermarks.of(
                    terms, topics.get(sourceOf(node)).partitions(), node.parallelism())
                : Watermarks.ofTimestamps(terms))
        .name(node.step() + ": watermarks");
  }

  private WasmFunction function(Node node) {
    Plan.Call call = node.call();
    WasmFunction function = modules.get(call.module()).function(call.function());
    return function.withConfig(call.config()).withErrorInput(node.errorInput());
  }

  private static WasmWindow window(Plan.Window terms) {
    if (terms.eventTime() == null) {
      return WasmWindow.ofCount(Math.toIntExact(terms.size())).firingAtEnd();
    }
    Duration size = Duration.ofMillis(terms.size());
    Duration slide = Duration.ofMillis(terms.slide());
    Duration offset = Duration.ofMillis(terms.offset());
    boolean event = terms.eventTime();
    WasmWindow window =
        WasmWindow.of(
            switch (terms.shape()) {
              case "tumbling" ->
                  event
                      ? TumblingEventTimeWindows.of(size, offset)
                      : TumblingProcessingTimeWindows.of(size, offset);
              case "sliding" ->
                  event
                      ? SlidingEventTimeWindows.of(size, slide, offset)
                      : SlidingProcessingTimeWindows.of(size, slide, offset);
              default ->
                  event
                      ? EventTimeSessionWindows.withGap(size)
                      : ProcessingTimeSessionWindows.withGap(size);
            });
    return window.withLateness(Duration.ofMillis(terms.lateness())).firingAtEnd();
  }
}
