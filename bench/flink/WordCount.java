import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.util.Collector;

/** The word counts: {@code windowed|rolling|printed FOLDER}, or {@code socket PORT SPLITTERS}. */
public final class WordCount {
  static final TumblingEventTimeWindows WINDOWS =
      TumblingEventTimeWindows.of(Duration.ofSeconds(5));

  private WordCount() {}

  public static void main(String[] args) throws Exception {
    StreamExecutionEnvironment env = Local.environment();
    switch (args[0]) {
      case "windowed" ->
          words(stamped(env, args[1]), 2)
              .window(WINDOWS)
              .reduce(WordCount::add)
              .sinkTo(new StdoutSink());
      case "rolling" ->
          words(plain(env, args[1]), 2).reduce(WordCount::add).sinkTo(new DiscardingSink<>());
      case "printed" ->
          words(plain(env, args[1]), 2).reduce(WordCount::add).sinkTo(new StdoutSink());
      case "socket" ->
          words(Local.socket(env, Integer.parseInt(args[1])), Integer.parseInt(args[2]))
              .reduce(WordCount::add)
              .sinkTo(new StdoutSink());
      default -> throw new IllegalArgumentException("there is no job " + args[0]);
    }
    env.execute(args[0]);
  }

  static DataStream<String> plain(StreamExecutionEnvironment env, String folder) {
    return Local.files(env, folder, WatermarkStrategy.noWatermarks());
  }

  /**
   * Lines with the time at which they were read. Their windows follow the clock as processing-time
   * windows do, but Flink fires the last of them at the end of input, where it would drop those.
   */
  static DataStream<String> stamped(StreamExecutionEnvironment env, String folder) {
    WatermarkStrategy<String> clock =
        WatermarkStrategy.<String>forMonotonousTimestamps()
            .withTimestampAssigner((line, none) -> System.currentTimeMillis());
    return Local.files(env, folder, clock);
  }

  static KeyedStream<Tuple2<String, Long>, String> words(DataStream<String> lines, int splitters) {
    return lines.flatMap(new Split()).setParallelism(splitters).keyBy(word -> word.f0);
  }

  private static Tuple2<String, Long> add(Tuple2<String, Long> total, Tuple2<String, Long> next) {
    total.f1 += next.f1;
    return total;
  }

  /** Splits as Rust's split_ascii_whitespace does, with no regex and one tuple for all words. */
  private static final class Split implements FlatMapFunction<String, Tuple2<String, Long>> {
    private static final long serialVersionUID = 1L;
    private final Tuple2<String, Long> word = Tuple2.of("", 1L);

    @Override
    public void flatMap(String line, Collector<Tuple2<String, Long>> out) {
      int start = 0;
      for (int at = 0; at <= line.length(); at++) {
        if (at == line.length() || isSpace(line.charAt(at))) {
          if (at > start) {
            word.f0 = line.substring(start, at);
            out.collect(word);
          }
          start = at + 1;
        }
      }
    }

    private static boolean isSpace(char c) {
      return c <= ' ' && (c == ' ' || c == '\t' || c == '\n' || c == '\f' || c == '\r');
    }
  }
}
