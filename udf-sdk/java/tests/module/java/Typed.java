import java.math.BigDecimal;
import java.time.Instant;
import java.util.*;
import wasmill.udf.*;

/** The functions that typed.test.toml tests. kotlin/Typed.kt has the same. */
public class Typed {
  enum Status {
    OPEN,
    PAID
  }

  record Item(String sku, int count, BigDecimal price) {}

  static class Entity {
    private long id;
  }

  static class Order extends Entity {
    Status status;
    List<Item> items;
    Map<Status, Set<Long>> history;
    Optional<Order> parent;

    @JsonName("placed_at")
    @Default("null")
    Instant placedAt;

    @Default("web")
    String channel;

    @Default("{\"f0\":[],\"f1\":[]}")
    Tuple2<double[], String[]> extra;

    transient int cached = 7;
  }

  static class EchoOrder implements MapFunction<Order, Order> {
    @Override
    public Order map(Order order) {
      return order;
    }
  }

  static class Share implements MapFunction<Integer, Long> {
    @Override
    public Long map(Integer people) {
      return share(people);
    }

    private static long share(long people) {
      return 100 / people;
    }
  }

  static class Limits {
    static final long MOST = Long.parseLong("many");
  }

  static class Limit implements MapFunction<Long, Long> {
    @Override
    public Long map(Long amount) {
      return Math.min(amount, Limits.MOST);
    }
  }

  /** Keeps each key's largest amounts, and drops those under a limit from the second input. */
  static class Keep extends KeyedCoProcessFunction<Long, Item, String, String> {
    private MapState<Integer, Boolean> amounts;

    @Override
    public void open(OpenContext context) {
      amounts =
          getRuntimeContext()
              .getMapState(new MapStateDescriptor<>("amounts", Types.INT, Types.BOOLEAN));
    }

    @Override
    public void processElement1(Item item, Context ctx, Collector<String> out) {
      amounts.put(item.count(), true);
    }

    @Override
    public void processElement2(String limit, Context ctx, Collector<String> out) {
      for (Iterator<Integer> keys = amounts.keys().iterator(); keys.hasNext(); ) {
        if (keys.next() < Integer.parseInt(limit)) {
          keys.remove();
        }
      }
      out.collect(ctx.getCurrentKey() + 1 + " " + amounts.size());
    }
  }
}
