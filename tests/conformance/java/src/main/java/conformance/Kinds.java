package conformance;

import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.StringTokenizer;
import wasmill.udf.Collector;
import wasmill.udf.CurrentRecord;
import wasmill.udf.FlatMapFunction;
import wasmill.udf.KeySelector;
import wasmill.udf.KeyedProcessFunction;
import wasmill.udf.MapFunction;
import wasmill.udf.Metadata;
import wasmill.udf.Migrate;
import wasmill.udf.OpenContext;
import wasmill.udf.OutputTag;
import wasmill.udf.PlainStateDescriptor;
import wasmill.udf.ProcessFunction;
import wasmill.udf.RichAggregateFunction;
import wasmill.udf.RichFilterFunction;
import wasmill.udf.RichFlatMapFunction;
import wasmill.udf.TimeDomain;
import wasmill.udf.TimeWindow;
import wasmill.udf.TimerService;
import wasmill.udf.Udf;
import wasmill.udf.ValueState;

/** The further functions of an SDK with every kind and hook. kinds.test.toml tests them. */
class Kinds {
  static class EchoJson extends Basics.Echo<Object> {}

  static class Initial implements KeySelector<String, String> {
    @Override
    public String getKey(String word) {
      return word.isEmpty() ? "" : word.substring(0, word.offsetByCodePoints(0, 1));
    }
  }

  static class Route extends ProcessFunction<Long, Long> {
    private final OutputTag<String> negative = new OutputTag<String>("negative") {};

    @Override
    public void processElement(Long number, Context ctx, Collector<Long> out) {
      if (number < 0) {
        ctx.output(negative, number.toString());
      } else {
        out.collect(number);
      }
    }
  }

  static class Forward extends RichFlatMapFunction<Optional<byte[]>, Optional<byte[]>> {
    @Override
    public void flatMap(Optional<byte[]> value, Collector<Optional<byte[]>> out) {
      out.collect(new Metadata().headers(getRuntimeContext().currentRecord().headers()), value);
    }
  }

  static class Strip implements FlatMapFunction<String, String> {
    @Override
    public void flatMap(String value, Collector<String> out) {
      out.collect(new Metadata().noKey().noTimestamp(), value);
    }
  }

  static class IsRare extends RichFilterFunction<String> {
    private final Set<String> stop = new HashSet<>();

    @Override
    public void open(OpenContext context) {
      for (var words = new StringTokenizer(context.readString("stop")); words.hasMoreTokens(); ) {
        stop.add(words.nextToken());
      }
    }

    @Override
    public boolean filter(String word) {
      return !stop.contains(word);
    }
  }

  static class Now implements MapFunction<String, Long> {
    @Override
    public Long map(String value) {
      return System.currentTimeMillis();
    }
  }

  static class Totals {
    long sum;
    long count;
  }

  record Summary(String key, long sum, long count, List<Long> window) {}

  static class Stats extends RichAggregateFunction<Long, Totals, Summary> {
    @Override
    public Totals createAccumulator() {
      return new Totals();
    }

    /** Changes the accumulator before it fails, so that the SDK has something to take back. */
    @Override
    public Totals add(Long value, Totals totals) {
      totals.sum += value;
      totals.count++;
      if (value < 0) {
        throw new IllegalArgumentException("asked to fail");
      }
      return totals;
    }

    @Override
    public Totals merge(Totals totals, Totals other) {
      totals.sum += other.sum;
      totals.count += other.count;
      return totals;
    }

    @Override
    public Summary getResult(Totals totals) {
      CurrentRecord current = getRuntimeContext().currentRecord();
      TimeWindow window = current.window();
      return new Summary(
          current.key(),
          totals.sum,
          totals.count,
          window == null ? null : List.of(window.start(), window.end(), (long) window.firing()));
    }
  }

  record Seen(long count) {}

  /**
   * Counts a key's records, and takes orders: {@code event TIME}, {@code processing TIME}, {@code
   * cancel TIME}, {@code clear}, and {@code bad}, which fails after a change of each sort.
   */
  @Udf(stateVersion = 2)
  static class Alarm extends KeyedProcessFunction<String, String, String> {
    private ValueState<Seen> seen;

    @Override
    public void open(OpenContext context) {
      seen = getRuntimeContext().getState(new PlainStateDescriptor<>(Seen.class));
    }

    @Override
    public void processElement(String order, Context ctx, Collector<String> out) {
      seen.update(new Seen(count() + 1));
      out.collect(ctx.getCurrentKey() + " " + count());
      TimerService timers = ctx.timerService();
      int space = order.indexOf(' ');
      long time = space < 0 ? 0 : Long.parseLong(order.substring(space + 1));
      switch (space < 0 ? order : order.substring(0, space)) {
        case "event" -> timers.registerTimer(TimeDomain.EVENT_TIME, time, "wake");
        case "processing" -> timers.registerTimer(TimeDomain.PROCESSING_TIME, time, "wake");
        case "cancel" -> timers.deleteTimer(TimeDomain.EVENT_TIME, time, "wake");
        case "clear" -> seen.clear();
        case "watermark" -> out.collect(Long.toString(timers.currentWatermark()));
        case "bad" -> {
          timers.registerEventTimeTimer(1);
          throw new IllegalArgumentException("asked to fail");
        }
        default -> {}
      }
    }

    @Override
    public void onTimer(long time, OnTimerContext ctx, Collector<String> out) {
      String clock = ctx.timeDomain() == TimeDomain.EVENT_TIME ? "event" : "processing";
      out.collect(ctx.tag() + " " + clock + " " + time + " " + count());
    }

    private long count() {
      return seen.value() == null ? 0 : seen.value().count();
    }

    @Migrate(from = 1)
    static Seen fromNumber(long count) {
      return new Seen(count);
    }
  }
}
