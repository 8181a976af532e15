package wasmill.flink;

import static java.time.Duration.ofMillis;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static wasmill.flink.Rig.function;
import static wasmill.flink.Rig.number;
import static wasmill.flink.Rig.text;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.java.typeutils.TypeExtractor;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.util.OperatorSnapshotUtil;
import org.junit.jupiter.api.Test;

/**
 * Savepoints of release 0.1 must stay readable, so the files in src/test/resources never change. A
 * new format gets new ones, which {@code -Dwasmill.record=true} writes where they are missing.
 */
class StoredFormatsTest {
  private static final Path STORED = Path.of("src/test/resources/v1");

  private static final WasmRecord FULL =
      text("old", "é")
          .withKey("k")
          .withWindow(new TimeWindow(-5, 5), 1)
          .withHeaders(List.of(new WasmRecord.Header("h", new byte[] {7})))
          .withPosition("t", 2, 3)
          .withInputIndex(1);

  private static boolean isToRecord(Path file) {
    return Boolean.getBoolean("wasmill.record") && !Files.exists(file);
  }

  @Test
  void recordsKeepTheirFormat() throws Exception {
    var records =
        List.of(
            FULL,
            number("to", -2),
            WasmRecord.ofDouble(0.5),
            WasmRecord.ofJson("[]"),
            WasmRecord.ofBytes(new byte[130]),
            WasmRecord.of(ValueType.I64, null));
    var out = new DataOutputSerializer(64);
    TypeSerializerSnapshot.writeVersionedSnapshot(
        out, RecordSerializer.INSTANCE.snapshotConfiguration());
    for (WasmRecord record : records) {
      RecordSerializer.INSTANCE.serialize(record, out);
    }
    Path file = STORED.resolve("records.hex");
    if (isToRecord(file)) {
      Files.writeString(file, HexFormat.of().formatHex(out.getCopyOfBuffer()) + "\n");
    }
    var in = new DataInputDeserializer(HexFormat.of().parseHex(Files.readString(file).strip()));
    TypeSerializerSnapshot<WasmRecord> old =
        TypeSerializerSnapshot.readVersionedSnapshot(in, getClass().getClassLoader());
    assertThat(
            RecordSerializer.INSTANCE
                .snapshotConfiguration()
                .resolveSchemaCompatibility(old)
                .isCompatibleAsIs())
        .isTrue();
    for (WasmRecord record : records) {
      assertThat(old.restoreSerializer().deserialize(in)).isEqualTo(record);
    }
    assertThatThrownBy(() -> old.readSnapshot(2, in, null)).hasMessageContaining("has format 2");
  }

  @Test
  void anyRecordComesBackAsItWas() throws Exception {
    Random random = new Random(1);
    for (int count = 0; count < 500; count++) {
      byte[] bytes = new byte[random.nextInt(1 << random.nextInt(17))];
      random.nextBytes(bytes);
      WasmRecord record =
          random.nextBoolean() ? WasmRecord.ofBytes(bytes) : WasmRecord.ofLong(random.nextLong());
      record = random.nextBoolean() ? record : record.withKey(WasmKey.of(bytes));
      record =
          random.nextBoolean()
              ? record
              : record.withHeaders(List.of(new WasmRecord.Header("h", bytes)));
      var out = new DataOutputSerializer(64);
      RecordSerializer.INSTANCE.serialize(record, out);
      var in = new DataInputDeserializer(out.getCopyOfBuffer());
      assertThat(RecordSerializer.INSTANCE.deserialize(in)).isEqualTo(record);
      assertThat(in.available()).isZero();
    }
  }

  @Test
  void keysKeepTheirHashAndNothingNeedsKryo() {
    assertThat(WasmKey.of("é to").hashCode()).isEqualTo(-30_262_988);
    assertThat(TypeExtractor.getForClass(WasmRecord.class)).isEqualTo(WasmRecord.TYPE);
    assertThat(TypeExtractor.getForClass(WasmKey.class)).isEqualTo(WasmKey.TYPE);
  }

  /** Restores the state that these records left. */
  private static Rig restored(String name, Rig.Step step, WasmRecord... records) throws Exception {
    Path file = STORED.resolve(name + ".state");
    if (isToRecord(file)) {
      try (Rig rig = new Rig(step)) {
        for (int at = 0; at < records.length; at++) {
          rig.at(20 * at, records[at]);
        }
        OperatorSnapshotUtil.writeStateHandle(rig.snapshot(), file.toString());
      }
    }
    return new Rig(step, OperatorSnapshotUtil.readStateHandle(file.toString()));
  }

  @Test
  void savedStateIsStillRead() throws Exception {
    var add = function("rust/wordcount", "add");
    var gap = WasmWindow.of(EventTimeSessionWindows.withGap(ofMillis(10)));
    var alarm = function("test/conform-rust", "alarm");
    try (Rig count =
            restored(
                "count",
                in -> Wasm.reduce(in, add, WasmWindow.ofCount(3)),
                number("k", 1),
                number("k", 2));
        Rig sessions =
            restored(
                "sessions",
                in -> Wasm.reduce(in, add, gap),
                number("k", 1),
                number("k", 2),
                number("j", 8));
        Rig process =
            restored(
                "process",
                in -> Wasm.process(in, alarm),
                text("k", "event 5"),
                text("k", "event 6"),
                text("k", "processing 7"))) {
      assertThat(count.send(number("k", 4)).end().lines()).containsExactly("k=7");
      assertThat(sessions.at(10, number("k", 4)).end().lines()).containsExactly("k=7@29", "j=8@49");
      assertThat(process.send(text("k", "cancel 5")).end().lines())
          .containsExactly("k=k 4", "k=wake event 6 4@6", "k=wake processing 7 4");
    }
  }
}
