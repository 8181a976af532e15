package wasmill.flink.job;

import java.util.Arrays;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.kafka.clients.producer.ProducerRecord;
import wasmill.flink.Internals;
import wasmill.flink.ValueType;
import wasmill.flink.WasmRecord;
import wasmill.flink.job.Plan.Format;

/** Makes the records that a {@link KafkaTopicSink} writes. */
record KafkaRecords(String step, String topic, Format format, KafkaLimits limits)
    implements KafkaRecordSerializationSchema<WasmRecord> {
  static KafkaRecords lookUp(Plan.Node node) {
    Plan.Sink sink = node.sink();
    try (var admin = new KafkaAdmin(node.step(), sink.topic())) {
      admin.awaitWritable();
      var limits = KafkaLimits.of(admin.config());
      return new KafkaRecords(node.step(), sink.topic().name(), sink.format(), limits);
    }
  }

  @Override
  public void open(SerializationSchema.InitializationContext context, KafkaSinkContext sink) {
    Internals.load();
  }

  @Override
  public ProducerRecord<byte[], byte[]> serialize(
      WasmRecord record, KafkaSinkContext context, Long time) {
    byte[] key = Internals.key(record);
    if (key == null && limits.isCompacted()) {
      throw new JobException.Permanent(
          ("step `%s`: a record is without a key, and the `cleanup.policy` of topic %s is"
                  + " `compact`; give every record a key")
              .formatted(step, topic));
    }
    boolean isAllowed = time == null || limits.allows(time);
    var written = new ProducerRecord<>(topic, null, isAllowed ? time : null, key, value(record));
    record.headers().forEach(header -> written.headers().add(header.name(), header.value()));
    if (!isAllowed) {
      KafkaTimeHeader.add(written.headers(), time);
    }
    return written;
  }

  /** As in a line, except that a value may have line breaks. */
  private byte[] value(WasmRecord record) {
    ValueType type = record.type();
    boolean isNumber = type == ValueType.I64 || type == ValueType.F64;
    boolean isSpelled = format == Format.JSONL ? type != ValueType.JSON : isNumber;
    if (record.isNull() || format == Format.BYTES || !isSpelled) {
      return Internals.value(record);
    }
    byte[] line = Host.line(format, false, record, Host.NO_TIME);
    return Arrays.copyOf(line, line.length - 1);
  }
}
