package wasmill.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static wasmill.flink.Rig.function;
import static wasmill.flink.Rig.text;

import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.runtime.throwable.ThrowableClassifier;
import org.apache.flink.runtime.throwable.ThrowableType;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.junit.jupiter.api.Test;

class FaultsTest {
  private static final WasmFunction MISBEHAVE = function("rust/faulty", "misbehave");

  @Test
  void everyFaultCostsItsOwnRecordOnly() throws Exception {
    Map<String, String> faults = new LinkedHashMap<>();
    faults.put("error", "asked to fail");
    faults.put("panic", "asked to panic");
    faults.put("loop", "`timeout` limit of 2s");
    faults.put("sleep", "`timeout` limit of 2s");
    faults.put("alloc", "`memory` limit of 16MiB");
    faults.put("recurse", "stack overflow");
    faults.put("flood", "`max_output`");
    faults.put("exit", "exit");
    // A Java thread has far less stack than this.
    var limits =
        WasmLimits.defaults()
            .withStack(MemorySize.ofMebiBytes(32))
            .withTimeout(Duration.ofSeconds(2))
            .withMemory(MemorySize.ofMebiBytes(16))
            .withMaxOutput(MemorySize.ofMebiBytes(1));
    var misbehave = Rig.module("rust/faulty", limits).function("misbehave");
    try (Rig rig = new Rig(in -> Wasm.flatMap(in, misbehave))) {
      List<String> good = new ArrayList<>();
      for (String fault : faults.keySet()) {
        for (int line = 0; line < 30; line++) {
          good.add(fault + line);
          rig.send(fault + line);
        }
        rig.send(fault);
      }
      assertThat(rig.end().lines()).isEqualTo(good);
      List<JsonNode> errors = rig.errors();
      assertThat(errors)
          .map(error -> error.get("input").asText())
          .containsExactlyElementsOf(faults.keySet());
      errors.forEach(
          it ->
              assertThat(it.get("error").asText()).contains(faults.get(it.get("input").asText())));
      assertThat(errors.get(1).get("backtrace").toString()).contains("misbehave");
    }
  }

  @Test
  void errorsAreTheJsonOfTheEngine() throws Exception {
    try (Rig rig = new Rig(in -> Wasm.flatMap(in, MISBEHAVE))) {
      rig.at(5, text("k", "error").withPosition("in.txt", 2));
      rig.send(
          WasmRecord.ofBytes(new byte[] {-1}).withPosition("events", 3, 40),
          WasmRecord.ofDouble(1e21));
      assertThat(rig.end().lines(Wasm.ERRORS))
          .containsExactly(
              """
              {"step":"step","error":"asked to fail","input":"error","key":"k","time":5,\
              "position":{"source":"in.txt","line":2},"module":"faulty","function":"misbehave"}@5""",
              """
              {"step":"step","error":"the value is bytes, and `faulty.misbehave` reads text",\
              "input_base64":"/w==","position":{"topic":"events","partition":3,"offset":40},\
              "module":"faulty","function":"misbehave"}""",
              """
              {"step":"step","error":"the value is f64, and `faulty.misbehave` reads text",\
              "input":"1000000000000000000000","module":"faulty","function":"misbehave"}""");
    }
  }

  @Test
  void errorsCanHideTheRecord() throws Exception {
    try (Rig rig = new Rig(in -> Wasm.flatMap(in, MISBEHAVE.withErrorInput(false)))) {
      JsonNode error = rig.send(text("asked", "panic")).end().errors().get(0);
      assertThat(error.get("error").asText()).endsWith("[hidden] to [hidden]");
      assertThat(error.has("input") || error.has("key")).isFalse();
    }
  }

  @Test
  void anErrorThatNothingReadsFailsTheJobForGood() throws Exception {
    try (Rig rig = new Rig(in -> Wasm.flatMap(in, MISBEHAVE), null, List.of(), 1, 0)) {
      assertThatThrownBy(() -> rig.send(text("a\nb", "panic").withPosition("in.txt", 2)).end())
          .isInstanceOf(WasmException.class)
          .hasMessageStartingWith("step `step` failed on a record: panicked at")
          .hasMessageContainingAll(
              "function: faulty.misbehave",
              "position: in.txt:2",
              "key:      a\\u{a}b",
              "backtrace:")
          .matches(
              e -> ThrowableClassifier.getThrowableType(e) == ThrowableType.NonRecoverableError);
    }
  }

  @Test
  void keyedStepsFailRecordsThatTheyCannotTake() throws Exception {
    var limits = WasmLimits.defaults().withMaxRecord(new MemorySize(16));
    var add = Rig.module("rust/wordcount", limits).function("add");
    for (Rig.Step step :
        List.<Rig.Step>of(
            in -> Wasm.reduce(in, add),
            in -> Wasm.process(in, Rig.module("rust/counter-v1", limits).function("count")))) {
      try (Rig rig = new Rig(step)) {
        rig.send(WasmRecord.ofLong(1), Rig.number("a very long key", 1), Rig.number("k", 1)).end();
        assertThat(rig.lines()).hasSize(1);
        assertThat(rig.reasons())
            .containsExactly(
                BatchingOperator.NO_KEY,
                "the record is larger than the `max_record` limit of 16 bytes");
      }
    }
  }
}
