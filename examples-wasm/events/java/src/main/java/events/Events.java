package events;

import wasmill.udf.Collector;
import wasmill.udf.FlatMapFunction;
import wasmill.udf.Metadata;
import wasmill.udf.ReduceFunction;
import wasmill.udf.Udf;

/** Reads JSON events such as {@code {"user":"u1","amount":250,"ts":1700000000000}}. */
public class Events {
  public record Event(String user, long amount, long ts) {}

  public static class Parse implements FlatMapFunction<Event, Long> {
    @Override
    public void flatMap(Event event, Collector<Long> out) {
      out.collect(new Metadata().key(event.user()).timestamp(event.ts()), event.amount());
    }
  }

  @Udf(associative = true)
  public static class Add implements ReduceFunction<Long> {
    @Override
    public Long reduce(Long total, Long next) {
      return Math.addExact(total, next);
    }
  }
}
