package wasmill.flink.job;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.KafkaSourceEnumState;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.TopicPartition;

/**
 * Flink's Kafka source, with its state unchanged, held to the rules of a job file. Offsets are
 * looked up once, as the job is submitted, so a restart before the first checkpoint moves neither
 * {@code start} nor {@code until}.
 *
 * @param topicId the brokers' id, which differs for a topic that was made anew
 * @param oldest the first offset that each partition still had
 * @param ends null without {@code until}
 */
record KafkaTopicSource(
    String step,
    Plan.Topic topic,
    KafkaRows rows,
    String topicId,
    long[] oldest,
    long[] starts,
    long[] ends)
    implements Source<Row, KafkaPartitionSplit, KafkaSourceEnumState> {
  private static final String INTERCEPTORS =
      KafkaTimeHeader.class.getName() + "," + KafkaGaps.class.getName();
  private static final String START_ANEW =
      "submit without `--restore`, and with `start` set to where to begin";

  static KafkaTopicSource lookUp(Plan.Node node, int maxRecord) {
    Plan.Topic topic = node.source().topic();
    try (var admin = new KafkaAdmin(node.step(), topic)) {
      var description = admin.describe();
      int partitions = description.partitions().size();
      return new KafkaTopicSource(
          node.step(),
          topic,
          new KafkaRows(node.source().format(), node.type(), maxRecord),
          description.topicId().toString(),
          admin.offsets("earliest", partitions),
          admin.offsets(topic.start(), partitions),
          topic.until() == null ? null : admin.offsets(topic.until(), partitions));
    }
  }

  /** How many the topic had at the submit. */
  int partitions() {
    return oldest.length;
  }

  private KafkaSource<Row> connector() {
    return connector(new HashSet<>(KafkaAdmin.partitions(topic, partitions())));
  }

  /** With {@code until} it reads just {@code partitions}, and otherwise all that it finds. */
  private KafkaSource<Row> connector(Set<TopicPartition> partitions) {
    var builder =
        KafkaSource.<Row>builder()
            .setProperties(topic.clientProperties())
            .setProperty(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG, INTERCEPTORS)
            .setKafkaSubscriber(admin -> discover(admin, partitions))
            .setStartingOffsets(new Offsets(starts))
            .setDeserializer(rows);
    return (ends == null ? builder : builder.setBounded(new Offsets(ends))).build();
  }

  /** The client alone would go on at its old offsets in a topic that was made anew. */
  private Set<TopicPartition> discover(Admin admin, Set<TopicPartition> bounded) {
    var answer = admin.describeTopics(List.of(topic.name())).allTopicNames();
    var found = answer.toCompletionStage().toCompletableFuture().join().get(topic.name());
    if (!found.topicId().toString().equals(topicId)) {
      throw new JobException.Permanent(
          "step `%s`: topic %s has been deleted and made anew\nhelp: %s"
              .formatted(step, topic.name(), START_ANEW));
    }
    int count = found.partitions().size();
    return new HashSet<>(ends == null ? KafkaAdmin.partitions(topic, count) : bounded);
  }

  /**
   * A split as this job reads it: from a definite offset, so that the loss of that one is noticed,
   * and up to the job's bound unless it has its own.
   */
  KafkaPartitionSplit settle(KafkaPartitionSplit split) {
    if (!split.getTopic().equals(topic.name())) {
      throw Settings.refusal(step, "topic", split.getTopic(), topic.name());
    } else if (ends == null && split.getStoppingOffset().isPresent()) {
      throw new JobException.Permanent(
          "step `%s` was saved with an `until`, and now has none\nhelp: %s"
              .formatted(step, Settings.HELP));
    }
    int partition = split.getPartition();
    long start = split.getStartingOffset();
    if (start == KafkaPartitionSplit.COMMITTED_OFFSET && topic.start().equals("committed")) {
      start = offset(starts, partition);
    } else if (start < 0) {
      start = offset(oldest, partition);
    }
    long end = ends == null ? KafkaPartitionSplit.NO_STOPPING_OFFSET : offset(ends, partition);
    return new KafkaPartitionSplit(
        split.getTopicPartition(), start, split.getStoppingOffset().orElse(end));
  }

  List<KafkaPartitionSplit> settle(Collection<KafkaPartitionSplit> splits) {
    return splits.stream().map(this::settle).toList();
  }

  JobException loss(int partition, long offset) {
    return new JobException.Permanent(
        ("step `%s`: topic %s, partition %d has lost offset %d, which the job had not read;"
                + " retention has removed it, or the topic was made anew\nhelp: %s")
            .formatted(step, topic.name(), partition, offset, START_ANEW));
  }

  /** All of a partition that was added after the submit is new to the job. */
  private static long offset(long[] offsets, int partition) {
    return partition < offsets.length ? offsets[partition] : 0;
  }

  @Override
  public SourceReader<Row, KafkaPartitionSplit> createReader(SourceReaderContext context)
      throws Exception {
    return new KafkaTopicReader(this, connector().createReader(context));
  }

  @Override
  public SplitEnumerator<KafkaPartitionSplit, KafkaSourceEnumState> createEnumerator(
      SplitEnumeratorContext<KafkaPartitionSplit> context) {
    return connector().createEnumerator(context);
  }

  @Override
  public SplitEnumerator<KafkaPartitionSplit, KafkaSourceEnumState> restoreEnumerator(
      SplitEnumeratorContext<KafkaPartitionSplit> context, KafkaSourceEnumState saved)
      throws IOException {
    var assigned = settle(saved.assignedSplits());
    var unassigned = new ArrayList<>(settle(saved.unassignedSplits()));
    boolean hasDiscovered = saved.initialDiscoveryFinished();
    Set<TopicPartition> known = new HashSet<>();
    boolean keepsBound = false;
    for (var entry : saved.splits()) {
      known.add(entry.split().getTopicPartition());
      keepsBound |= entry.split().getStoppingOffset().isPresent();
    }
    // A bound leaves out the partitions that were added after it was set.
    if (keepsBound || (ends != null && known.size() >= partitions())) {
      var state = new KafkaSourceEnumState(assigned, unassigned, hasDiscovered);
      return new CompleteEnumerator<>(connector(known).restoreEnumerator(context, state), context);
    }
    // All records of a partition that is new to the savepoint are unread, even those that are gone.
    // Its reader reports their loss, since Flink may wait for ever after an exception from here.
    for (TopicPartition partition : KafkaAdmin.partitions(topic, partitions())) {
      if (hasDiscovered && !known.contains(partition)) {
        unassigned.add(settle(new KafkaPartitionSplit(partition, 0)));
      }
    }
    var state = new KafkaSourceEnumState(assigned, unassigned, hasDiscovered);
    return connector().restoreEnumerator(context, state);
  }

  @Override
  public Boundedness getBoundedness() {
    return ends == null ? Boundedness.CONTINUOUS_UNBOUNDED : Boundedness.BOUNDED;
  }

  @Override
  public SimpleVersionedSerializer<KafkaPartitionSplit> getSplitSerializer() {
    return connector().getSplitSerializer();
  }

  @Override
  public SimpleVersionedSerializer<KafkaSourceEnumState> getEnumeratorCheckpointSerializer() {
    return connector().getEnumeratorCheckpointSerializer();
  }

  /** The connector's own kinds also tell the client to skip ahead if an offset is gone. */
  private record Offsets(long[] offsets) implements OffsetsInitializer {
    @Override
    public Map<TopicPartition, Long> getPartitionOffsets(
        Collection<TopicPartition> partitions, PartitionOffsetsRetriever brokers) {
      Map<TopicPartition, Long> found = new HashMap<>();
      partitions.forEach(it -> found.put(it, offset(offsets, it.partition())));
      return found;
    }

    @Override
    @SuppressWarnings("deprecation") // The connector still takes this enum of the client's.
    public org.apache.kafka.clients.consumer.OffsetResetStrategy getAutoOffsetResetStrategy() {
      return org.apache.kafka.clients.consumer.OffsetResetStrategy.NONE;
    }
  }
}
