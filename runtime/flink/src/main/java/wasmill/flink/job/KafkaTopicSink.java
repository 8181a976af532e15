package wasmill.flink.job;

import java.io.IOException;
import java.util.Collection;
import java.util.List;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaCommittable;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.KafkaWriterState;
import org.apache.flink.connector.kafka.sink.TwoPhaseCommittingStatefulSink;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessage;
import org.apache.flink.streaming.api.connector.sink2.SupportsPostCommitTopology;
import org.apache.flink.streaming.api.datastream.DataStream;
import wasmill.flink.WasmRecord;

/** Flink's Kafka sink, with its state unchanged, and with a {@link KafkaTopicCommitter}. */
record KafkaTopicSink(String step, KafkaSink<WasmRecord> inner)
    implements TwoPhaseCommittingStatefulSink<WasmRecord, KafkaWriterState, KafkaCommittable>,
        SupportsPostCommitTopology<KafkaCommittable> {

  static Sink<WasmRecord> of(Plan.Node node) {
    Plan.Topic topic = node.sink().topic();
    var builder =
        KafkaSink.<WasmRecord>builder()
            .setKafkaProducerConfig(topic.clientProperties())
            .setRecordSerializer(KafkaRecords.lookUp(node))
            .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE);
    if (topic.transactionPrefix() != null) {
      builder.setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE);
      builder.setTransactionalIdPrefix(topic.transactionPrefix());
    }
    return new KafkaTopicSink(node.step(), builder.build());
  }

  @Override
  public Committer<KafkaCommittable> createCommitter(CommitterInitContext context) {
    return new KafkaTopicCommitter(step, inner.createCommitter(context));
  }

  @Override
  public PrecommittingStatefulSinkWriter<WasmRecord, KafkaWriterState, KafkaCommittable>
      createWriter(WriterInitContext context) throws IOException {
    return restoreWriter(context, List.of());
  }

  @Override
  public PrecommittingStatefulSinkWriter<WasmRecord, KafkaWriterState, KafkaCommittable>
      restoreWriter(WriterInitContext context, Collection<KafkaWriterState> saved)
          throws IOException {
    return inner.restoreWriter(context, saved);
  }

  @Override
  public SimpleVersionedSerializer<KafkaCommittable> getCommittableSerializer() {
    return inner.getCommittableSerializer();
  }

  @Override
  public SimpleVersionedSerializer<KafkaWriterState> getWriterStateSerializer() {
    return inner.getWriterStateSerializer();
  }

  @Override
  public void addPostCommitTopology(DataStream<CommittableMessage<KafkaCommittable>> committed) {
    inner.addPostCommitTopology(committed);
  }
}
