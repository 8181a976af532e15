package wasmill.flink.job;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CompletionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.DescribeTopicsOptions;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Asks the brokers about a step's topic as the job is submitted, so that a wrong address, login or
 * topic is found before it starts. Offsets come as an array, by partition.
 */
final class KafkaAdmin implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(KafkaAdmin.class);

  /** For the first answer, which shows that the brokers can be reached. */
  private static final int CONNECT_MILLIS = 15_000;

  private final String step;
  private final Plan.Topic topic;
  private final Admin admin;

  KafkaAdmin(String step, Plan.Topic topic) {
    this.step = step;
    this.topic = topic;
    try {
      admin = Admin.create(topic.clientProperties());
    } catch (KafkaException e) {
      throw failure(e);
    }
  }

  TopicDescription describe() {
    var options = new DescribeTopicsOptions().timeoutMs(CONNECT_MILLIS);
    var answer = admin.describeTopics(List.of(topic.name()), options);
    return await(answer.allTopicNames()).get(topic.name());
  }

  /** Asks as a producer does, so that brokers that create topics on first use create this one. */
  void awaitWritable() {
    Properties properties = topic.clientProperties();
    properties.put(ProducerConfig.MAX_BLOCK_MS_CONFIG, CONNECT_MILLIS);
    var bytes = new ByteArraySerializer();
    try (var producer = new KafkaProducer<>(properties, bytes, bytes)) {
      producer.partitionsFor(topic.name());
    } catch (KafkaException e) {
      throw failure(e);
    }
  }

  /**
   * The topic's settings, or none if they cannot be read, as without the right to describe them.
   */
  Map<String, String> config() {
    var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic.name());
    Map<String, String> config = new HashMap<>();
    try {
      for (var entry :
          await(admin.describeConfigs(List.of(resource)).all()).get(resource).entries()) {
        if (entry.value() != null) {
          config.put(entry.name(), entry.value());
        }
      }
    } catch (JobException e) {
      LOG.warn("step `{}`: the settings of topic {} are unknown", step, topic.name(), e);
    }
    return config;
  }

  /** Where {@code place}, an offset as the plan spells it, is in the first so many partitions. */
  long[] offsets(String place, int partitions) {
    return switch (place) {
      case "earliest" -> list(OffsetSpec.earliest(), partitions);
      case "latest" -> list(OffsetSpec.latest(), partitions);
      case "committed" -> committed(partitions);
      default -> atTime(Long.parseLong(place), partitions);
    };
  }

  private long[] committed(int partitions) {
    long[] offsets = list(OffsetSpec.earliest(), partitions);
    var answer = admin.listConsumerGroupOffsets(topic.properties().get("group.id"));
    var committed = await(answer.partitionsToOffsetAndMetadata());
    for (TopicPartition partition : partitions(topic, partitions)) {
      if (committed.get(partition) != null) {
        offsets[partition.partition()] = committed.get(partition).offset();
      }
    }
    return offsets;
  }

  private long[] atTime(long time, int partitions) {
    // The ends come first, so that no record can slip in between the two.
    long[] offsets = list(OffsetSpec.latest(), partitions);
    long[] found = list(OffsetSpec.forTimestamp(time), partitions);
    for (int partition = 0; partition < partitions; partition++) {
      if (found[partition] >= 0) {
        offsets[partition] = found[partition];
      }
    }
    return offsets;
  }

  private long[] list(OffsetSpec spec, int partitions) {
    Map<TopicPartition, OffsetSpec> question = new HashMap<>();
    partitions(topic, partitions).forEach(partition -> question.put(partition, spec));
    long[] offsets = new long[partitions];
    await(admin.listOffsets(question).all())
        .forEach((partition, found) -> offsets[partition.partition()] = found.offset());
    return offsets;
  }

  /** The first so many of a topic's. */
  static List<TopicPartition> partitions(Plan.Topic topic, int count) {
    List<TopicPartition> partitions = new ArrayList<>();
    while (partitions.size() < count) {
      partitions.add(new TopicPartition(topic.name(), partitions.size()));
    }
    return partitions;
  }

  private <T> T await(KafkaFuture<T> answer) {
    try {
      return answer.toCompletionStage().toCompletableFuture().join();
    } catch (CompletionException e) {
      throw failure(e);
    }
  }

  private JobException failure(RuntimeException e) {
    String brokers = topic.properties().get("bootstrap.servers");
    return new JobException(
        "step `%s`: cannot use the topic %s at %s".formatted(step, topic.name(), brokers),
        e.getCause() == null ? e : e.getCause());
  }

  @Override
  public void close() {
    admin.close();
  }
}
