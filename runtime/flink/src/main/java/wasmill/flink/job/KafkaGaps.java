package wasmill.flink.job;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Adds a placeholder where the client has passed offsets that hold no record for the job, such as a
 * transaction's marker. The connector saves the offset after the last record that it was given, so
 * without this a marker that retention has removed would count as a lost record.
 *
 * <p>The class is public only for Kafka's client.
 */
public final class KafkaGaps implements ConsumerInterceptor<byte[], byte[]> {
  /** It is known by its identity. */
  private static final byte[] PLACEHOLDER = new byte[0];

  /** For Kafka's client. */
  public KafkaGaps() {}

  static boolean isPlaceholder(ConsumerRecord<byte[], byte[]> record) {
    return record.value() == PLACEHOLDER;
  }

  @Override
  public ConsumerRecords<byte[], byte[]> onConsume(ConsumerRecords<byte[], byte[]> polled) {
    Map<TopicPartition, List<ConsumerRecord<byte[], byte[]>>> all = new HashMap<>();
    polled.partitions().forEach(partition -> all.put(partition, polled.records(partition)));
    for (var next : polled.nextOffsets().entrySet()) {
      TopicPartition partition = next.getKey();
      long passed = next.getValue().offset() - 1;
      var records = polled.records(partition);
      if (records.isEmpty() || records.get(records.size() - 1).offset() < passed) {
        records = new ArrayList<>(records);
        records.add(
            new ConsumerRecord<>(
                partition.topic(), partition.partition(), passed, null, PLACEHOLDER));
        all.put(partition, records);
      }
    }
    return new ConsumerRecords<>(all, polled.nextOffsets());
  }

  @Override
  public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

  @Override
  public void configure(Map<String, ?> properties) {}

  @Override
  public void close() {}
}
