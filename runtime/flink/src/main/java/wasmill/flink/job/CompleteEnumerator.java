package wasmill.flink.job;

import java.io.IOException;
import java.util.List;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;

/**
 * A restored enumerator that has all its splits, and tells each reader so. That of Flink's Kafka
 * connector does only after it has found a new partition, so its readers would wait for ever.
 */
record CompleteEnumerator<S extends SourceSplit, C>(
    SplitEnumerator<S, C> inner, SplitEnumeratorContext<S> context)
    implements SplitEnumerator<S, C> {
  @Override
  public void addReader(int subtask) {
    inner.addReader(subtask);
    context.signalNoMoreSplits(subtask);
  }

  @Override
  public void start() {
    inner.start();
  }

  @Override
  public void handleSplitRequest(int subtask, String host) {
    inner.handleSplitRequest(subtask, host);
  }

  @Override
  public void addSplitsBack(List<S> splits, int subtask) {
    inner.addSplitsBack(splits, subtask);
  }

  @Override
  public C snapshotState(long checkpoint) throws Exception {
    return inner.snapshotState(checkpoint);
  }

  @Override
  public void close() throws IOException {
    inner.close();
  }
}
