package wasmill.flink;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static wasmill.flink.Rig.function;
import static wasmill.flink.Rig.text;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.logging.Logger;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;
import org.apache.flink.util.function.ThrowingConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FlatMapTest {
  private static final String CONFORM = "test/conform-rust";

  private static Rig rig(WasmFunction function) throws Exception {
    return new Rig(in -> Wasm.flatMap(in, function));
  }

  @ParameterizedTest
  @ValueSource(strings = {"rust", "python"})
  void countsWordsWithACoreModuleAndAComponent(String language) throws Exception {
    var split = function(language + "/wordcount", "split").withConfig("{\"lowercase\": true}");
    try (Rig words = rig(split);
        Rig sums = new Rig(in -> Wasm.reduce(in, function(language + "/wordcount", "add")))) {
      words.at(7, WasmRecord.ofText("To bé or")).send("", "to bé").end();
      for (var word : words.records()) {
        sums.harness.processElement(word);
      }
      assertThat(sums.end().lines()).containsExactly("to=1@7", "bé=1@7", "or=1@7", "to=2", "bé=2");
    }
  }

  @Test
  void holdsRecordsBackUntilEachFlushPoint() throws Exception {
    try (Rig rig = rig(function(CONFORM, "echo_bytes"))) {
      List<ThrowingConsumer<Rig, Exception>> points =
          List.of(
              it -> it.harness.prepareSnapshotPreBarrier(1),
              it -> it.watermark(5),
              it -> it.harness.processWatermarkStatus(WatermarkStatus.IDLE),
              it -> it.clock(BatchingOperator.MAX_WAIT),
              it -> it.harness.getOperator().finish());
      List<String> seen = new ArrayList<>();
      for (var point : points) {
        // The first batches are of one record, and so is any after a slow call.
        do {
          rig.flush().elements();
        } while (!rig.send("held").elements().isEmpty());
        point.accept(rig);
        seen.add(String.join(", ", rig.elements().stream().map(Rig::show).toList()));
      }
      assertThat(seen)
          .containsExactly(
              "held", "held, watermark 5", "held, " + WatermarkStatus.IDLE, "held", "held");
    }
  }

  @Test
  void outputsInheritWhatTheyDoNotSetOrClear() throws Exception {
    var headers =
        List.of(new WasmRecord.Header("a", new byte[] {1}), new WasmRecord.Header("b", null));
    var window = new TimeWindow(0, 10);
    WasmRecord input = text("k", "v").withHeaders(headers).withWindow(window, 2);
    try (Rig stamp = rig(function(CONFORM, "stamp"));
        Rig strip = rig(function(CONFORM, "strip"));
        Rig forward = rig(function(CONFORM, "forward"))) {
      assertThat(strip.at(5, input).end().lines()).containsExactly("v");
      var stamped = stamp.at(5, input).end().records().get(0);
      assertThat(Rig.show(stamped)).isEqualTo("v=k@5@6");
      assertThat(stamped.getValue().headers()).isEmpty();

      var forwarded = forward.send(input, WasmRecord.of(ValueType.BYTES, null)).end().records();
      assertThat(forwarded.get(0).getValue().headers()).isEqualTo(headers);
      assertThat(forwarded.get(0).getValue().window()).isEqualTo(window);
      assertThat(forwarded.get(0).getValue().firing()).isEqualTo(2);
      assertThat(forwarded.get(1).getValue().isNull()).isTrue();
    }
  }

  @Test
  void routesNamedOutputs() throws Exception {
    var bySign = function("test/timed", "by_sign");
    try (Rig rig = rig(bySign)) {
      assertThat(rig.send("1", "-2", "three", "4").end().lines()).containsExactly("1", "4");
      assertThat(rig.records(bySign.output("negative")).get(0).getValue().asLong()).isEqualTo(-2);
      assertThat(rig.lines(bySign.output("words"))).containsExactly("three");
      assertThat(bySign.outputType("words")).isEqualTo(ValueType.TEXT);
    }
  }

  @Test
  void opensWithNamedFiles() throws Exception {
    var module =
        Rig.module(CONFORM, WasmLimits.defaults()).withFile("stop", "the\nof".getBytes(UTF_8));
    try (Rig rig = rig(module.function("is_rare"))) {
      assertThat(rig.send("the", "mill", "of").end().lines()).containsExactly("mill");
    }
  }

  @Test
  void logsWithTheStepAndSubtask() throws Exception {
    List<String> lines = new ArrayList<>();
    Logger logger = Logger.getLogger(Guest.class.getName());
    logger.setFilter(line -> lines.add(line.getMessage()));
    try (Rig rig = rig(function(CONFORM, "greet").withConfig("{\"greeting\": \"hi\"}"))) {
      assertThat(rig.send("a\nb").end().lines()).containsExactly("hi a\nb");
      assertThat(lines).containsExactly("[step#0] greeting a\\nb");
    } finally {
      logger.setFilter(null);
    }
  }

  @Test
  void aFunctionPicksKeysAndTheOldOneStaysVisible() throws Exception {
    try (Rig keys = new Rig(in -> Wasm.rekey(in, function("test/timed", "initial")));
        Rig origin = new Rig(in -> Wasm.process(in, function("test/timed", "origin")));
        Rig many = new Rig(in -> Wasm.rekey(in, function("rust/wordcount", "split")));
        Rig json = new Rig(in -> Wasm.rekey(in, function(CONFORM, "echo_json")))) {
      keys.send(text("old", "mill").withInputIndex(2), text("old", "123")).end();
      assertThat(keys.reasons()).containsExactly("it has no letter");
      assertThat(origin.send(keys.records().get(0).getValue()).end().lines())
          .containsExactly("m=mill by input 2, was old");

      assertThat(many.send("a b", "c").end().lines()).containsExactly("c=c");
      assertThat(many.reasons())
          .containsExactly("the key function gave 2 outputs, and must give one");
      assertThat(json.send("\"a\\\"\"", "null", "12").end().lines())
          .containsExactly("a\"=\"a\\\"\"", "12=12");
      assertThat(json.reasons()).containsExactly("the key is null");
    }
  }

  @Test
  void refusesMistakesBeforeTheJobStarts() {
    var split = function("rust/wordcount", "split");
    var limits = WasmLimits.defaults();
    assertThatThrownBy(() -> WasmModule.of("m", "(module)".getBytes(UTF_8), limits))
        .isInstanceOf(WasmException.class)
        .hasMessageStartingWith("module `m` is WebAssembly's text format");
    // This one gets as far as the compiler's process.
    assertThatThrownBy(() -> WasmModule.of("m", "\0asm\1\0\0\0\1".getBytes(UTF_8), limits))
        .hasMessageStartingWith("module `m` is not valid WebAssembly")
        .hasMessageContaining("unexpected end");
    assertThatThrownBy(() -> Rig.module("rust/wordcount", limits.withMaxSize(new MemorySize(1024))))
        .hasMessage("module `wordcount` is larger than the `max_size` limit of 1KiB");
    assertThatThrownBy(() -> limits.withStack(MemorySize.ofMebiBytes(33)))
        .hasMessageContaining("`stack`");
    assertThatThrownBy(() -> function("rust/wordcount", "spilt"))
        .hasMessageContaining("has no function `spilt`; it has: ");
    assertThatThrownBy(() -> split.output("x")).hasMessageContaining("has no output `x`");
    assertThatThrownBy(() -> split.withConfig("[]")).hasMessageContaining("JSON object");
    assertThatThrownBy(() -> Wasm.flatMap(Rig.stream(), split.withConfig("{\"upper\": 1}")))
        .hasMessageStartingWith("`wordcount.split` cannot open")
        .hasMessageContaining("upper");
    assertThatThrownBy(() -> Wasm.reduce(Rig.stream(), split))
        .hasMessageContaining("of the kind flat_map");
    var sessions = WasmWindow.of(EventTimeSessionWindows.withGap(Duration.ofSeconds(1)));
    assertThatThrownBy(
            () -> Wasm.aggregate(Rig.stream(), function("test/timed", "describe"), sessions))
        .hasMessageStartingWith("session windows need `merge`");
  }
}
