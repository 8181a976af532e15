import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;

/**
 * Each user's amounts over the last minute, every ten seconds, from the JSON events in a folder.
 */
public final class Sliding {
  private Sliding() {}

  public static void main(String[] args) throws Exception {
    StreamExecutionEnvironment env = Local.environment();
    WatermarkStrategy<Event> time =
        WatermarkStrategy.<Event>forBoundedOutOfOrderness(Duration.ofSeconds(2))
            .withTimestampAssigner((event, none) -> event.ts);
    Local.files(env, args[0], WatermarkStrategy.noWatermarks())
        .map(new Parse())
        .assignTimestampsAndWatermarks(time)
        .map(event -> Tuple2.of(event.user, event.amount))
        .returns(Types.TUPLE(Types.STRING, Types.LONG))
        .keyBy(amount -> amount.f0, Types.STRING)
        .window(SlidingEventTimeWindows.of(Duration.ofMinutes(1), Duration.ofSeconds(10)))
        .reduce(Sliding::add)
        .sinkTo(new StdoutSink());
    env.execute("sliding");
  }

  /** Not in place: the windows that an event opens all start from the same tuple. */
  private static Tuple2<String, Long> add(Tuple2<String, Long> total, Tuple2<String, Long> next) {
    return Tuple2.of(total.f0, Math.addExact(total.f1, next.f1));
  }

  /** A POJO to both Flink and Jackson. */
  public static final class Event {
    public String user;
    public long amount;
    public long ts;
  }

  private static final class Parse implements MapFunction<String, Event> {
    private static final long serialVersionUID = 1L;
    private static final ObjectReader READER = new ObjectMapper().readerFor(Event.class);

    @Override
    public Event map(String line) throws JsonProcessingException {
      return READER.readValue(line);
    }
  }
}
