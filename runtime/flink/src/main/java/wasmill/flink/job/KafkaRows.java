package wasmill.flink.job;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletionException;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.DescribeTopicsOptions;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetResetStrategy;
import org.apache.kafka.common.KafkaException;
import wasmill.flink.Internals;
import wasmill.flink.ValueType;
import wasmill.flink.WasmRecord;

/**
 * Flink's Kafka source. Only a job that has one needs the connector, so no other class names it.
 */
record KafkaRows(Plan.Format format, ValueType type, int maxRecord)
    implements KafkaRecordDeserializationSchema<Row> {
  private static final int PATIENCE_MILLIS = 15_000;

  /** How much of an oversized record its error shows. */
  private static final int EXCERPT = 1024;

  static Source<Row, ?, ?> source(Plan.Node node, int maxRecord) {
    Plan.Topic topic = node.source().topic();
    var builder =
        KafkaSource.<Row>builder()
            .setTopics(topic.name())
            .setProperties(properties(topic))
            .setStartingOffsets(offsets(topic.start()))
            .setDeserializer(new KafkaRows(node.source().format(), node.type(), maxRecord));
    return (topic.until() == null ? builder : builder.setBounded(offsets(topic.until()))).build();
  }

  /** Asks the brokers, so that a wrong address, login or topic is found before the job starts. */
  static int partitions(String step, Plan.Topic topic) {
    var options = new DescribeTopicsOptions().timeoutMs(PATIENCE_MILLIS);
    try (Admin admin = Admin.create(properties(topic))) {
      var answer = admin.describeTopics(List.of(topic.name()), options).allTopicNames();
      var topics = answer.toCompletionStage().toCompletableFuture().join();
      return topics.get(topic.name()).partitions().size();
    } catch (CompletionException | KafkaException e) {
      String brokers = topic.properties().get("bootstrap.servers");
      throw new JobException(
          "step `%s`: cannot read the topic %s at %s".formatted(step, topic.name(), brokers),
          e.getCause() == null ? e : e.getCause());
    }
  }

  static Properties properties(Plan.Topic topic) {
    var properties = new Properties();
    properties.putAll(topic.properties());
    return properties;
  }

  @SuppressWarnings("deprecation") // The connector still takes this enum of the client's.
  private static OffsetsInitializer offsets(String place) {
    return switch (place) {
      case "earliest" -> OffsetsInitializer.earliest();
      case "latest" -> OffsetsInitializer.latest();
      case "committed" -> OffsetsInitializer.committedOffsets(OffsetResetStrategy.EARLIEST);
      default -> OffsetsInitializer.timestamp(Long.parseLong(place));
    };
  }

  @Override
  public void open(DeserializationSchema.InitializationContext context) {
    Internals.load();
  }

  @Override
  public void deserialize(ConsumerRecord<byte[], byte[]> read, Collector<Row> out) {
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
