package wasmill.flink;

import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static wasmill.flink.Rig.function;
import static wasmill.flink.Rig.text;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.junit.jupiter.api.Test;

class ProcessTest {
  private static final Rig.Step ALARM =
      in -> Wasm.process(in, function("test/conform-rust", "alarm"));

  /** A timer of the guest {@code script}, which says what its numbers mean. */
  private record Order(long time, long repeats, long step) {
    String tag() {
      return repeats + " " + step;
    }

    @Override
    public String toString() {
      return List.of(time, repeats, step).toString();
    }
  }

  /** One key of {@code script}, an event at a time by the rules of docs/reference/time.md. */
  private static final class Model {
    final TreeSet<Order> timers =
        new TreeSet<>(Comparator.comparingLong(Order::time).thenComparing(Order::tag));
    final List<String> output = new ArrayList<>();
    long count;
    int errors;

    void record(int amount, List<Order> set, List<Order> cancel, long watermark) {
      if (amount == 13 || amount == 666) {
        errors++;
        return;
      }
      output.add("record %d is event %d at %d".formatted(amount, ++count, watermark));
      cancel.forEach(timers::remove);
      timers.addAll(set);
      count = amount == 0 ? 0 : count;
      advance(watermark, watermark);
    }

    void advance(long seen, long watermark) {
      while (!timers.isEmpty() && timers.first().time <= watermark) {
        Order it = timers.pollFirst();
        seen = Math.max(seen, it.time);
        if (it.repeats < -1) {
          errors++;
          continue;
        }
        output.add("timer %s is event %d at %d@%d".formatted(it.tag(), ++count, seen, it.time));
        if (it.repeats > 0) {
          timers.add(new Order(it.time + it.step, it.repeats - 1, it.step));
        } else if (it.repeats < 0) {
          timers.remove(new Order(it.time + it.step, 0, 0));
        }
      }
    }
  }

  private static WasmRecord orders(String key, int amount, List<Order> set, List<Order> cancel) {
    return WasmRecord.ofJson(
            "{\"amount\":%d,\"set\":%s,\"cancel\":%s}".formatted(amount, set, cancel))
        .withKey(key);
  }

  private static List<Order> someOrders(Random random, long now) {
    return Stream.generate(
            () -> {
              long time = now + 5 * (random.nextInt(40) - 4);
              return random.nextBoolean()
                  ? new Order(time, 0, 0)
                  : new Order(time, random.nextInt(6) - 2, 5 * (random.nextInt(6) - 1));
            })
        .limit(random.nextInt(3))
        .toList();
  }

  @Test
  void eachKeySeesItsEventsAsIfTheyRanOneAtATime() throws Exception {
    Random random = new Random(1);
    Map<String, Model> models = new HashMap<>();
    try (Rig rig = new Rig(in -> Wasm.process(in, function("test/timed", "script")))) {
      long watermark = 0;
      rig.watermark(watermark);
      for (int count = 0; count <= 3000; count++) {
        String key = "k" + random.nextInt(6);
        int amount = random.nextInt(200) == 0 ? 666 : random.nextInt(30);
        List<Order> set = someOrders(random, watermark);
        List<Order> cancel = someOrders(random, watermark);
        rig.send(orders(key, amount, set, cancel));
        models.computeIfAbsent(key, any -> new Model()).record(amount, set, cancel, watermark);
        if (count == 3000 || random.nextInt(80) == 0) {
          long before = watermark;
          watermark += count == 3000 ? 10_000 : 5 + 5 * random.nextInt(30);
          rig.watermark(watermark);
          for (Model model : models.values()) {
            model.advance(before, watermark);
          }
        }
      }
      var lines = rig.lines().stream().collect(groupingBy(line -> line.substring(0, 2)));
      models.forEach(
          (key, model) ->
              assertThat(lines.get(key)).map(line -> line.substring(3)).isEqualTo(model.output));
      assertThat(rig.errors()).hasSize(models.values().stream().mapToInt(it -> it.errors).sum());
      assertThat(rig.harness.numEventTimeTimers()).isZero();
    }
  }

  @Test
  void stateAndTimersOfBothClocksSurviveARestore() throws Exception {
    try (Rig old = new Rig(ALARM)) {
      old.send(
          text("a", "event 50"),
          text("a", "event 60"),
          text("b", "processing 900"),
          text("a", "bad"));
      old.send(text("c", "processing 5000"));
      try (Rig rig = new Rig(ALARM, old.snapshot())) {
        assertThat(old.lines()).containsExactly("a=a 1", "a=a 2", "b=b 1", "c=c 1");
        assertThat(rig.send(text("a", "cancel 50")).watermark(100).elements())
            .map(Rig::show)
            .containsExactly("a=a 3", "a=wake event 60 3@60", "watermark 100");
        assertThat(rig.clock(1000).clock(1100).lines()).containsExactly("b=wake processing 900 1");
        assertThat(rig.send(text("b", "processing 1"), text("b", "")).flush().lines())
            .containsExactly("b=b 2", "b=wake processing 1 2", "b=b 3");

        rig.send(text("a", "clear"), text("b", "clear"), text("c", "clear")).end();
        assertThat(rig.lines()).endsWith("c=wake processing 5000 0");
        assertThat(rig.harness.numKeyedStateEntries() + rig.harness.numProcessingTimeTimers())
            .isZero();
      }
    }
  }

  private static Rig ticker(int every) throws Exception {
    var config = "{\"processing\": false, \"every\": " + every + "}";
    var module = Rig.module("test/timed", WasmLimits.defaults().withMaxTimers(3));
    return new Rig(in -> Wasm.process(in, module.function("ticker").withConfig(config)));
  }

  @Test
  void noTimerKeepsTheTaskForEver() throws Exception {
    try (Rig rig = ticker(10)) {
      assertThat(rig.at(0, text("k", "")).watermark(25).end().lines())
          .containsExactly("k=record@0", "k=tick 1@10", "k=tick 2@20", "k=tick 3@30");
    }
    try (Rig rig = ticker(0)) {
      assertThat(rig.at(0, text("k", "")).watermark(0).lines()).hasSize(4);
      assertThat(rig.reasons())
          .containsExactly(
              "on the timer for 0: its timers keep each other due, past the `max_timers` limit of 3");
    }
    try (Rig rig = ticker(1)) {
      rig.at(0, text("k", "")).flush();
      // This is how Flink cancels a task.
      Thread.currentThread().interrupt();
      assertThatThrownBy(() -> rig.watermark(100)).isInstanceOf(CancelTaskException.class);
      assertThat(Thread.interrupted()).isTrue();
    }
  }

  @Test
  void aKeyHasAtMostMaxTimers() throws Exception {
    var alarm =
        Rig.module("test/conform-rust", WasmLimits.defaults().withMaxTimers(2)).function("alarm");
    try (Rig rig = new Rig(in -> Wasm.process(in, alarm))) {
      for (String order :
          List.of("event 1", "event 2", "event 2", "event 3", "cancel 1", "event 4")) {
        rig.send(text("k", order));
      }
      assertThat(rig.end().lines()).endsWith("k=k 5", "k=wake event 2 5@2", "k=wake event 4 5@4");
      assertThat(rig.reasons()).containsExactly("the key would pass the `max_timers` limit of 2");
    }
  }
}
