package wasmill.flink.job;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;

/**
 * The header that holds a record's time if its topic would refuse or soon delete such a timestamp.
 * In a source's client, this makes that time the timestamp again.
 *
 * <p>The class is public only for Kafka's client.
 */
public final class KafkaTimeHeader implements ConsumerInterceptor<byte[], byte[]> {
  private static final String NAME = "wasmill.time";

  /** For Kafka's client. */
  public KafkaTimeHeader() {}

  static void add(Headers headers, long time) {
    headers.add(NAME, Long.toString(time).getBytes(US_ASCII));
  }

  @Override
  public ConsumerRecords<byte[], byte[]> onConsume(ConsumerRecords<byte[], byte[]> polled) {
    Map<TopicPartition, List<ConsumerRecord<byte[], byte[]>>> all = new HashMap<>();
    for (TopicPartition partition : polled.partitions()) {
      var records = new ArrayList<>(polled.records(partition));
      records.replaceAll(KafkaTimeHeader::withOwnTime);
      all.put(partition, records);
    }
    return new ConsumerRecords<>(all, polled.nextOffsets());
  }

  private static ConsumerRecord<byte[], byte[]> withOwnTime(ConsumerRecord<byte[], byte[]> read) {
    Header header = read.headers().lastHeader(NAME);
    if (header == null || header.value() == null) {
      return read;
    }
    long time;
    try {
      time = Long.parseLong(new String(header.value(), US_ASCII));
    } catch (NumberFormatException e) {
      // No sink has written it, so it is a header like any other.
      return read;
    }
    return new ConsumerRecord<>(
        read.topic(),
        read.partition(),
        read.offset(),
        time,
        read.timestampType(),
        read.serializedKeySize(),
        read.serializedValueSize(),
        read.key(),
        read.value(),
        read.headers().remove(NAME),
        read.leaderEpoch());
  }

  @Override
  public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

  @Override
  public void configure(Map<String, ?> properties) {}

  @Override
  public void close() {}
}
