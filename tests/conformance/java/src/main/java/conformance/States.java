package conformance;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringTokenizer;
import wasmill.udf.Collector;
import wasmill.udf.KeyedProcessFunction;
import wasmill.udf.ListState;
import wasmill.udf.ListStateDescriptor;
import wasmill.udf.MapState;
import wasmill.udf.MapStateDescriptor;
import wasmill.udf.Migrate;
import wasmill.udf.OpenContext;
import wasmill.udf.PlainStateDescriptor;
import wasmill.udf.RichAggregateFunction;
import wasmill.udf.RuntimeContext;
import wasmill.udf.TypeHint;
import wasmill.udf.TypeInformation;
import wasmill.udf.Types;
import wasmill.udf.Udf;
import wasmill.udf.ValueState;
import wasmill.udf.ValueStateDescriptor;

/** The functions of an SDK with named states. states.test.toml tests them. */
class States {
  static String joined(Iterable<?> items) {
    List<String> texts = new ArrayList<>();
    items.forEach(item -> texts.add(item.toString()));
    return String.join(" ", texts);
  }

  static String orNone(Object value) {
    return Objects.toString(value, "none");
  }

  /** Carries out a command on its states. {@code spoil} and {@code crash} write, and then fail. */
  static class Store extends KeyedProcessFunction<String, String, String> {
    private ValueState<String> last;
    private ListState<Long> items;
    private MapState<String, Long> index;
    private MapState<Long, String> ranks;

    @Override
    public void open(OpenContext context) {
      RuntimeContext runtime = getRuntimeContext();
      last = runtime.getState(new ValueStateDescriptor<>("last", String.class));
      items = runtime.getListState(new ListStateDescriptor<>("items", Types.LONG));
      index = runtime.getMapState(new MapStateDescriptor<>("index", Types.STRING, Types.LONG));
      ranks = runtime.getMapState(new MapStateDescriptor<>("ranks", Long.class, String.class));
    }

    @Override
    public void processElement(String command, Context ctx, Collector<String> out) {
      var words = new StringTokenizer(command);
      switch (words.nextToken()) {
        case "set" -> last.update(words.nextToken());
        case "unset" -> last.clear();
        case "get" -> out.collect(orNone(last.value()));
        case "push" -> items.add(number(words));
        case "fill" -> {
          for (long item = 0, count = number(words); item < count; item++) {
            items.add(item);
          }
        }
        case "len" -> out.collect(Long.toString(items.size()));
        case "range" -> out.collect(joined(items.range(number(words), number(words))));
        case "trim" -> items.trim(number(words), number(words));
        case "sum" -> {
          long sum = 0;
          for (long item : items.get()) {
            sum += item;
          }
          out.collect(Long.toString(sum));
        }
        case "clear" -> items.clear();
        case "put" -> index.put(words.nextToken(), number(words));
        case "at" -> out.collect(orNone(index.get(words.nextToken())));
        case "del" -> out.collect(Boolean.toString(index.remove(words.nextToken())));
        case "size" -> out.collect(Long.toString(index.size()));
        case "entries" -> out.collect(joined(index.entries()));
        case "rank" -> ranks.put(number(words), words.nextToken());
        case "ranks" -> out.collect(joined(ranks.entriesFrom(number(words))));
        case "flush" -> ctx.timerService().registerEventTimeTimer(number(words));
        case "spoil", "crash" -> {
          last.update("spoilt");
          items.add(-1L);
          index.put("spoilt", -1L);
          throw new IllegalStateException("asked to " + command);
        }
        default -> throw new IllegalArgumentException("no such command");
      }
    }

    @Override
    public void onTimer(long time, OnTimerContext ctx, Collector<String> out) {
      out.collect(joined(items.get()));
      items.clear();
    }

    private static long number(StringTokenizer words) {
      return Long.parseLong(words.nextToken());
    }
  }

  static final ListStateDescriptor<String> LABELS =
      new ListStateDescriptor<>("labels", String.class);
  static final ValueStateDescriptor<Long> KEPT = new ValueStateDescriptor<>("kept", Long.class);

  @Udf(stateVersion = 2)
  static class Relabel extends KeyedProcessFunction<String, String, String> {
    @Override
    public void processElement(String label, Context ctx, Collector<String> out) {
      ListState<String> labels = getRuntimeContext().getListState(LABELS);
      labels.add(label);
      out.collect(orNone(getRuntimeContext().getState(KEPT).value()) + " " + joined(labels.get()));
    }

    @Migrate(from = 1, state = "labels")
    String markAsOld(String label) {
      return "v1:" + label;
    }
  }

  static class Visitors extends RichAggregateFunction<String, Long, String> {
    private MapState<String, Long> seen;

    @Override
    public void open(OpenContext context) {
      seen =
          getRuntimeContext()
              .getMapState(new MapStateDescriptor<>("seen", Types.STRING, Types.LONG));
    }

    @Override
    public Long createAccumulator() {
      return 0L;
    }

    @Override
    public Long add(String name, Long total) {
      count(name, 1);
      if (name.equals("fail")) {
        throw new IllegalArgumentException("asked to fail");
      }
      return total + 1;
    }

    @Override
    public Long merge(Long total, Long other) {
      for (Map.Entry<String, Long> entry : seen.other().entries()) {
        count(entry.getKey(), entry.getValue());
      }
      return total + other;
    }

    @Override
    public String getResult(Long total) {
      return total + " " + joined(seen.entries());
    }

    private void count(String name, long visits) {
      seen.put(name, Objects.requireNonNullElse(seen.get(name), 0L) + visits);
    }
  }

  /** Appends so many numbers to its plain state. For a negative count it appends one, and fails. */
  static class Bulky extends KeyedProcessFunction<String, String, Integer> {
    private ValueState<List<Long>> state;

    @Override
    public void open(OpenContext context) {
      var type = TypeInformation.of(new TypeHint<List<Long>>() {});
      state = getRuntimeContext().getState(new PlainStateDescriptor<>(type));
    }

    @Override
    public void processElement(String text, Context ctx, Collector<Integer> out) {
      long count = Long.parseLong(text);
      List<Long> numbers = Objects.requireNonNullElse(state.value(), new ArrayList<>());
      for (long number = 0; number < Math.abs(count); number++) {
        numbers.add(number);
      }
      state.update(numbers);
      if (count < 0) {
        throw new IllegalArgumentException("asked to fail");
      }
      out.collect(numbers.size());
    }
  }

  static class IsNew extends KeyedProcessFunction<String, String, Long> {
    private static final PlainStateDescriptor<Long> STATE = new PlainStateDescriptor<>(Long.class);

    @Override
    public void processElement(String value, Context ctx, Collector<Long> out) {
      ValueState<Long> state = getRuntimeContext().getState(STATE);
      out.collect(state.value() == null ? 1L : 0L);
      state.update(1L);
    }
  }
}
