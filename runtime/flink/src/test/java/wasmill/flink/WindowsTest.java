package wasmill.flink;

import static java.time.Duration.ofMillis;
import static org.assertj.core.api.Assertions.assertThat;
import static wasmill.flink.Rig.function;
import static wasmill.flink.Rig.number;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.apache.flink.api.common.functions.ReduceFunction;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.ProcessingTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingProcessingTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class WindowsTest {
  private static final WasmFunction ADD = function("rust/events", "add");
  private static final WasmFunction AMOUNTS = function("test/timed", "amounts");

  /** One of tests/data/windows/cases.toml. */
  record Case(
      String name, long outOfOrder, WindowAssigner<Object, TimeWindow> assigner, long lateness) {
    WasmWindow window() {
      return WasmWindow.of(assigner).withLateness(ofMillis(lateness));
    }
  }

  static Stream<Case> cases() {
    return Stream.of(
        new Case("tumbling", 200, TumblingEventTimeWindows.of(ofMillis(1000)), 0),
        new Case(
            "tumbling-offset-lateness",
            50,
            TumblingEventTimeWindows.of(ofMillis(400), ofMillis(-70)),
            200),
        new Case("sliding", 100, SlidingEventTimeWindows.of(ofMillis(1000), ofMillis(250)), 100),
        new Case("session", 50, EventTimeSessionWindows.withGap(ofMillis(150)), 0),
        new Case("session-lateness", 50, EventTimeSessionWindows.withGap(ofMillis(100)), 150));
  }

  /** Takes all output, in the form of the expected files. */
  private static List<String> rows(Rig rig) {
    List<String> rows = new ArrayList<>();
    for (var element : rig.records()) {
      WasmRecord it = element.getValue();
      assertThat(element.getTimestamp()).isEqualTo(it.window().maxTimestamp());
      rows.add(
          it.key()
              + "\t"
              + it.window().getStart()
              + "\t"
              + it.window().getEnd()
              + "\t"
              + it.asText());
    }
    for (var late : rig.records(Wasm.LATE)) {
      rows.add(
          "LATE\t"
              + late.getValue().key()
              + "\t"
              + late.getTimestamp()
              + "\t"
              + late.getValue().asText());
    }
    return rows.stream().sorted().toList();
  }

  @ParameterizedTest
  @MethodSource("cases")
  void givesTheRecordedResultsOfFlink(Case it) throws Exception {
    Path data = Rig.REPO.resolve("tests/data/windows");
    try (Rig rig = new Rig(in -> Wasm.reduce(in, ADD, it.window()))) {
      long latest = Long.MIN_VALUE;
      for (String line : Files.readAllLines(data.resolve(it.name + ".jsonl"))) {
        JsonNode event = Json.MAPPER.readTree(line);
        long time = event.get("ts").asLong();
        rig.at(time, number(event.get("user").asText(), event.get("amount").asLong()));
        if (time > latest) {
          latest = time;
          rig.watermark(time - it.outOfOrder - 1);
        }
      }
      assertThat(rows(rig.end()))
          .isEqualTo(Files.readAllLines(data.resolve(it.name + ".expected.tsv")));
      assertThat(rig.harness.numKeyedStateEntries()).isZero();
    }
  }

  private static Rig.Step inJava(Case it) {
    ReduceFunction<WasmRecord> add = (a, b) -> WasmRecord.ofLong(a.asLong() + b.asLong());
    WindowFunction<WasmRecord, WasmRecord, WasmKey, TimeWindow> label =
        (key, window, sum, out) ->
            out.collect(
                WasmRecord.ofLong(sum.iterator().next().asLong())
                    .withKey(key)
                    .withWindow(window, 0));
    return in ->
        Wasm.keyBy(in)
            .window(it.assigner)
            .allowedLateness(ofMillis(it.lateness))
            .sideOutputLateData(Wasm.LATE)
            .reduce(add, label, WasmRecord.TYPE);
  }

  /** Watermarks are rare here, so batches are long. Flink is not sent the records that fail. */
  @ParameterizedTest
  @MethodSource("cases")
  void equalsTheWindowOperatorOfFlinkAcrossFaultsAndRestores(Case it) throws Exception {
    Random random = new Random(it.name.hashCode());
    Rig.Step wasm = in -> Wasm.reduce(in, ADD, it.window());
    Rig ours = new Rig(wasm);
    Rig flinks = new Rig(inJava(it));
    int failed = 0;
    for (int now = 0; now < 40_000; now += 10) {
      String key = "k" + random.nextInt(12);
      long time = now - random.nextInt(random.nextInt(8) == 0 ? 2500 : 300);
      WasmRecord record = number(key, random.nextInt(1000));
      ours.at(time, record);
      flinks.at(time, record);
      if (random.nextInt(100) == 0) {
        ours.at(now + 50, WasmRecord.of(ValueType.I64, null).withKey(key));
        failed++;
      }
      if (random.nextInt(60) == 0) {
        assertThat(rows(ours.watermark(now - 200))).isEqualTo(rows(flinks.watermark(now - 200)));
      }
      if (now % 15_000 == 14_000) {
        try (Rig old = ours;
            Rig oldFlinks = flinks) {
          ours = new Rig(wasm, old.snapshot());
          flinks = new Rig(inJava(it), oldFlinks.snapshot());
          assertThat(rows(old)).isEqualTo(rows(oldFlinks));
          failed -= old.errors().size();
        }
      }
    }
    try (Rig last = ours;
        Rig lastFlinks = flinks) {
      assertThat(rows(last.end())).isNotEmpty().isEqualTo(rows(lastFlinks.end()));
      assertThat(last.errors()).hasSize(failed);
      assertThat(last.harness.numKeyedStateEntries() + last.harness.numEventTimeTimers()).isZero();
    }
  }

  private static WasmRecord amount(String key, int amount) {
    return WasmRecord.ofJson("{\"amount\":" + amount + "}").withKey(key);
  }

  @Test
  void aFailedRecordLeavesNoTraceInAnyWindow() throws Exception {
    // Had they counted, 13 and 666 would have joined the sessions, and filled the count window.
    var expected =
        Map.of(
            WasmWindow.of(EventTimeSessionWindows.withGap(ofMillis(10))),
            List.of("k=[1]@9", "k=[2,3]@30"),
            WasmWindow.of(SlidingEventTimeWindows.of(ofMillis(40), ofMillis(20))),
            List.of("k=[1]@19", "k=[1,2,3]@39", "k=[2,3]@59"),
            WasmWindow.ofCount(2).firingAtEnd(),
            List.of("k=[1,2]@20", "k=[3]@21"),
            WasmWindow.ofCount(2),
            List.of("k=[1,2]@20"),
            WasmWindow.ROLLING,
            List.of("k=[1]@0", "k=[1,2]@20", "k=[1,2,3]@21"));
    for (var each : expected.entrySet()) {
      try (Rig rig = new Rig(in -> Wasm.aggregate(in, AMOUNTS, each.getKey()))) {
        rig.at(0, amount("k", 1)).at(10, amount("k", 13)).at(20, amount("k", 2));
        rig.at(10, amount("k", 666)).at(21, amount("k", 3)).end();
        assertThat(rig.lines()).isEqualTo(each.getValue());
        assertThat(rig.errors())
            .map(error -> error.get("input").asText())
            .containsExactly("{\"amount\":13}", "{\"amount\":666}");
      }
    }
  }

  @Test
  void sessionsMergeInTheOrderOfTime() throws Exception {
    var sessions = WasmWindow.of(EventTimeSessionWindows.withGap(ofMillis(10)));
    try (Rig rig = new Rig(in -> Wasm.aggregate(in, AMOUNTS, sessions))) {
      rig.at(0, amount("other", 0))
          .at(20, amount("k", 1))
          .at(0, amount("k", 2))
          .at(10, amount("k", 3));
      assertThat(rig.send(amount("k", 4)).end().lines())
          .containsExactly("other=[0]@9", "k=[2,1,3]@29");
      assertThat(rig.reasons()).containsExactly("the record has no timestamp, or one out of range");
    }
  }

  @Test
  void resultsComeBeforeTheWatermarkAndCountTheirFirings() throws Exception {
    var describe = function("test/timed", "describe");
    var window = WasmWindow.of(TumblingEventTimeWindows.of(ofMillis(10))).withLateness(ofMillis(5));
    try (Rig rig = new Rig(in -> Wasm.aggregate(in, describe, window))) {
      rig.at(1, number("k", 0)).watermark(9).at(2, number("k", 0)).at(3, number("k", 0));
      rig.watermark(14).at(4, number("k", 0)).flush();
      assertThat(rig.elements())
          .map(Rig::show)
          .containsExactly(
              "k=k 0..10 #0 1@9",
              "watermark 9",
              "k=k 0..10 #1 2@9",
              "k=k 0..10 #2 3@9",
              "watermark 14");
      assertThat(rig.lines(describe.output("repeats"))).containsExactly("k=2@9", "k=3@9");
      assertThat(rig.lines(Wasm.LATE)).containsExactly("k=0@4");
    }
  }

  @Test
  void processingTimeWindowsFollowTheClockAndMayFireAtTheEnd() throws Exception {
    var tumbling = WasmWindow.of(TumblingProcessingTimeWindows.of(ofMillis(1000)));
    var sessions = WasmWindow.of(ProcessingTimeSessionWindows.withGap(ofMillis(600)));
    var expected =
        Map.of(
            tumbling,
            List.of("k=[1,2]@999"),
            tumbling.firingAtEnd(),
            List.of("k=[1,2]@999", "k=[3]@2999"),
            sessions.firingAtEnd(),
            List.of("k=[1,2]@1099", "k=[3]@2599"));
    for (var each : expected.entrySet()) {
      try (Rig rig = new Rig(in -> Wasm.aggregate(in, AMOUNTS, each.getKey()))) {
        rig.send(amount("k", 1))
            .flush()
            .clock(500)
            .send(amount("k", 2))
            .flush()
            .clock(1500)
            .clock(2000);
        assertThat(rig.lines()).isEqualTo(each.getValue().subList(0, 1));
        assertThat(rig.send(amount("k", 3)).end().lines())
            .isEqualTo(each.getValue().subList(1, each.getValue().size()));
      }
    }
  }

  @Test
  void countWindowsAndRollingResultsEqualThoseOfFlink() throws Exception {
    var mix = function("test/timed", "mix");
    ReduceFunction<WasmRecord> inJava =
        (a, b) -> WasmRecord.ofLong((a.asLong() * 31 + b.asLong()) % 1_000_003).withKey(a.key());
    try (Rig ours = new Rig(in -> Wasm.reduce(in, mix, WasmWindow.ofCount(7)));
        Rig flinks = new Rig(in -> Wasm.keyBy(in).countWindow(7).reduce(inJava));
        Rig rolling = new Rig(in -> Wasm.reduce(in, mix))) {
      Random random = new Random(1);
      WasmRecord[] totals = new WasmRecord[20];
      List<WasmRecord> running = new ArrayList<>();
      for (int count = 0; count < 10_000; count++) {
        int key = random.nextInt(totals.length);
        WasmRecord record = number("k" + key, random.nextInt(1000));
        totals[key] = totals[key] == null ? record : inJava.reduce(totals[key], record);
        running.add(totals[key]);
        for (Rig rig : List.of(ours, flinks, rolling)) {
          rig.send(record);
        }
      }
      assertThat(ours.end().harness.extractOutputValues())
          .isEqualTo(flinks.end().harness.extractOutputValues());
      assertThat(rolling.end().harness.extractOutputValues()).isEqualTo(running);
    }
  }
}
