package wasmill.flink.job;

import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.util.ExceptionUtils;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;

/** The connector's reader, which gets settled splits and ends the job if an offset is gone. */
@SuppressWarnings("try") // Flink's own signature of close.
record KafkaTopicReader(KafkaTopicSource source, SourceReader<Row, KafkaPartitionSplit> inner)
    implements SourceReader<Row, KafkaPartitionSplit> {
  @Override
  public void addSplits(List<KafkaPartitionSplit> splits) {
    inner.addSplits(source.settle(splits));
  }

  @Override
  public InputStatus pollNext(ReaderOutput<Row> output) throws Exception {
    try {
      return inner.pollNext(output);
    } catch (RuntimeException e) {
      throw ExceptionUtils.findThrowable(e, OffsetOutOfRangeException.class)
          .map(this::loss)
          .orElse(e);
    }
  }

  private RuntimeException loss(OffsetOutOfRangeException e) {
    var first = e.offsetOutOfRangePartitions().entrySet().iterator().next();
    return source.loss(first.getKey().partition(), first.getValue());
  }

  @Override
  public void start() {
    inner.start();
  }

  @Override
  public CompletableFuture<Void> isAvailable() {
    return inner.isAvailable();
  }

  @Override
  public void notifyNoMoreSplits() {
    inner.notifyNoMoreSplits();
  }

  @Override
  public void pauseOrResumeSplits(Collection<String> paused, Collection<String> resumed) {
    inner.pauseOrResumeSplits(paused, resumed);
  }

  @Override
  public List<KafkaPartitionSplit> snapshotState(long checkpoint) {
    return inner.snapshotState(checkpoint);
  }

  @Override
  public void notifyCheckpointComplete(long checkpoint) throws Exception {
    inner.notifyCheckpointComplete(checkpoint);
  }

  @Override
  public void close() throws Exception {
    inner.close();
  }
}
