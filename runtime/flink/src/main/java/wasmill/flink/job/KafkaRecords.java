package wasmill.flink.job;

import java.time.Duration;
import java.util.Arrays;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.kafka.clients.producer.ProducerRecord;
import wasmill.flink.Internals;
import wasmill.flink.ValueType;
import wasmill.flink.WasmRecord;
import wasmill.flink.job.Plan.Format;

/** Flink's Kafka sink. Only a job that has one needs the connector, so no other class names it. */
record KafkaRecords(String topic, Format format)
    implements KafkaRecordSerializationSchema<WasmRecord> {
  /** A broker refuses a timestamp that is an hour ahead of its clock. */
  private static final long MOST_AHEAD = Duration.ofMinutes(50).toMillis();

  static Sink<WasmRecord> sink(Plan.Sink terms) {
    Plan.Topic topic = terms.topic();
    var builder =
        KafkaSink.<WasmRecord>builder()
            .setKafkaProducerConfig(KafkaRows.properties(topic))
            .setRecordSerializer(new KafkaRecords(topic.name(), terms.format()))
            .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE);
    if (topic.transactionPrefix() != null) {
      builder.setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE);
      builder.setTransactionalIdPrefix(topic.transactionPrefix());
    }
    return builder.build();
  }

  @Override
  public void open(SerializationSchema.InitializationContext context, KafkaSinkContext sink) {
    Internals.load();
  }

  @Override
  public ProducerRecord<byte[], byte[]> serialize(
      WasmRecord record, KafkaSinkContext context, Long time) {
    boolean isSound = time != null && time >= 0 && time < System.currentTimeMillis() + MOST_AHEAD;
    var written =
        new ProducerRecord<>(
            topic, null, isSound ? time : null, Internals.key(record), value(record));
    record.headers().forEach(header -> written.headers().add(header.name(), header.value()));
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
