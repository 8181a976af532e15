package wasmill.flink;

import static java.time.Duration.ofMillis;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static wasmill.flink.Rig.function;
import static wasmill.flink.Rig.number;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.util.AbstractStreamOperatorTestHarness;
import org.junit.jupiter.api.Test;

class RestoreTest {
  private static Rig.Step counter(String version) {
    return in -> Wasm.process(in, function("rust/counter-" + version, "count"));
  }

  private static WasmWindow tumbling(int size) {
    return WasmWindow.of(TumblingEventTimeWindows.of(ofMillis(size)));
  }

  private static OperatorSubtaskState saved(Rig.Step step, WasmRecord... records) throws Exception {
    try (Rig rig = new Rig(step)) {
      for (WasmRecord record : records) {
        rig.at(1, record);
      }
      return rig.snapshot();
    }
  }

  @Test
  void aNewerModuleMigratesEveryKeyOnceAlsoAtAnotherParallelism() throws Exception {
    var records =
        IntStream.range(0, 500).mapToObj(key -> number("k" + key, 0)).toArray(WasmRecord[]::new);
    var old = saved(counter("v1"), records);
    List<String> lines = new ArrayList<>();
    for (int subtask = 0; subtask < 2; subtask++) {
      var part =
          AbstractStreamOperatorTestHarness.repartitionOperatorState(old, 128, 1, 2, subtask);
      try (Rig migrated = new Rig(counter("v2"), part, List.of(), 2, subtask);
          Rig again = new Rig(counter("v2"), migrated.snapshot(), List.of(), 2, subtask)) {
        for (WasmRecord record : records) {
          if (KeyGroupRangeAssignment.assignKeyToParallelOperator(record.key(), 128, 2)
              == subtask) {
            again.send(record);
          }
        }
        lines.addAll(again.end().lines());
      }
    }
    assertThat(lines).hasSize(500).allMatch(line -> line.endsWith("=v2:2"));
  }

  @Test
  void openWindowsMigrateToo() throws Exception {
    var old =
        saved(
            in -> Wasm.aggregate(in, function("test/tally-a", "sum"), tumbling(10)),
            number("k", 1),
            number("k", 2));
    try (Rig rig =
        new Rig(in -> Wasm.aggregate(in, function("test/tally-b", "sum"), tumbling(10)), old)) {
      assertThat(rig.at(2, number("k", 4)).end().lines()).containsExactly("k=b:[3, 4]@9");
    }
  }

  private static void assertRefused(OperatorSubtaskState state, Rig.Step step, String why) {
    assertThatThrownBy(() -> new Rig(step, state).close())
        .isInstanceOf(WasmException.class)
        .hasMessageStartingWith("step `step` " + why);
  }

  @Test
  void stateThatDoesNotFitIsRefused() throws Exception {
    assertRefused(
        saved(counter("v2"), number("k", 1)),
        counter("v1"),
        "has state of version 2, and `count` has state version 1 with no migration from 2");

    var add = function("test/tally-a", "add");
    Rig.Step rolling = in -> Wasm.reduce(in, add);
    Rig.Step newer = in -> Wasm.reduce(in, function("test/tally-b", "add"));
    assertRefused(
        saved(rolling, number("a", 1), number("k", -1)),
        newer,
        "failed to migrate its state from version 1: b objects");
    assertRefused(
        saved(rolling, number("a", 1), number("k", -2)),
        newer,
        "failed to migrate its state from version 1: panicked");
    assertRefused(
        saved(rolling), counter("v1"), "has another kind: it was `reduce` and is now `process`");
    assertRefused(
        saved(rolling),
        in -> Wasm.reduce(in, function("test/conform-rust", "join")),
        "has another state type");
    assertRefused(
        saved(in -> Wasm.reduce(in, add, tumbling(10))),
        in -> Wasm.reduce(in, add, tumbling(20)),
        "has another window");
  }
}
