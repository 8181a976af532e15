package wasmill.flink.job;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import wasmill.flink.Internals;
import wasmill.flink.ValueType;
import wasmill.flink.WasmRecord;

/** Makes rows of the records that a {@link KafkaTopicSource} reads. */
record KafkaRows(Plan.Format format, ValueType type, int maxRecord)
    implements KafkaRecordDeserializationSchema<Row> {
  /** How much of an oversized record its error shows. */
  private static final int EXCERPT = 1024;

  @Override
  public void open(DeserializationSchema.InitializationContext context) {
    Internals.load();
  }

  @Override
  public void deserialize(ConsumerRecord<byte[], byte[]> read, Collector<Row> out) {
    if (KafkaGaps.isPlaceholder(read)) {
      return;
    }
    byte[] key = read.key();
    byte[] value = read.value();
    String fault;
    if (length(key) + length(value) > maxRecord) {
      fault = "it is larger than the `max_record` limit of %d bytes".formatted(maxRecord);
      key = excerpt(key);
      value = excerpt(value);
    } else {
      fault = Host.misfit(format, value);
    }
    List<WasmRecord.Header> headers = new ArrayList<>();
    read.headers().forEach(it -> headers.add(new WasmRecord.Header(it.key(), it.value())));
    WasmRecord record =
        Internals.record(type, key, value, null)
            .withHeaders(headers)
            .withPosition(read.topic(), read.partition(), read.offset());
    out.collect(new Row(record, fault, read.partition()));
  }

  private static long length(byte[] bytes) {
    return bytes == null ? 0 : bytes.length;
  }

  private static byte[] excerpt(byte[] bytes) {
    return length(bytes) > EXCERPT ? Arrays.copyOf(bytes, EXCERPT) : bytes;
  }

  @Override
  public TypeInformation<Row> getProducedType() {
    return Row.TYPE;
  }
}
