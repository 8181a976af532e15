package wasmill.flink.job;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.connector.file.src.AbstractFileSource;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.FileSourceSplit;
import org.apache.flink.connector.file.src.FileSourceSplitSerializer;
import org.apache.flink.connector.file.src.PendingSplitsCheckpoint;
import org.apache.flink.core.fs.Path;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * Flink's file source, with the files dealt out in advance as the engine deals them. If the first
 * subtask to ask got the next one, the speed of the machines would decide which records are late.
 */
final class Files extends AbstractFileSource<Row, FileSourceSplit> {
  private static final long serialVersionUID = 1L;

  private final ArrayList<FileSourceSplit> splits = new ArrayList<>();

  Files(List<Plan.File> files, Lines lines) {
    // The files are listed already, so the first three are never used.
    super(
        new Path[] {new Path("file:///")},
        FileSource.DEFAULT_NON_SPLITTABLE_FILE_ENUMERATOR,
        FileSource.DEFAULT_SPLIT_ASSIGNER,
        new FileRows(files, lines),
        null);
    for (Plan.File file : files) {
      String number = Integer.toString(splits.size());
      splits.add(new FileSourceSplit(number, new Path(file.uri()), 0, file.size(), 0, file.size()));
    }
  }

  @Override
  public SimpleVersionedSerializer<FileSourceSplit> getSplitSerializer() {
    return FileSourceSplitSerializer.INSTANCE;
  }

  @Override
  public Dealer createEnumerator(SplitEnumeratorContext<FileSourceSplit> context) {
    return new Dealer(context, splits);
  }

  @Override
  public Dealer restoreEnumerator(
      SplitEnumeratorContext<FileSourceSplit> context,
      PendingSplitsCheckpoint<FileSourceSplit> saved) {
    return new Dealer(context, saved.getSplits());
  }

  static final class Dealer
      implements SplitEnumerator<FileSourceSplit, PendingSplitsCheckpoint<FileSourceSplit>> {
    private static final Comparator<FileSourceSplit> LISTED =
        Comparator.comparingInt(split -> Integer.parseInt(split.splitId()));

    private final SplitEnumeratorContext<FileSourceSplit> context;

    /** The files that each subtask has still to ask for. */
    private final List<Deque<FileSourceSplit>> shares = new ArrayList<>();

    /** Each file goes to the subtask that has the fewest bytes so far. */
    Dealer(SplitEnumeratorContext<FileSourceSplit> context, Collection<FileSourceSplit> splits) {
      this.context = context;
      long[] loads = new long[context.currentParallelism()];
      while (shares.size() < loads.length) {
        shares.add(new ArrayDeque<>());
      }
      for (FileSourceSplit split : splits.stream().sorted(LISTED).toList()) {
        int least = 0;
        for (int subtask = 1; subtask < loads.length; subtask++) {
          least = loads[subtask] < loads[least] ? subtask : least;
        }
        loads[least] += split.length();
        shares.get(least).add(split);
      }
    }

    @Override
    public void handleSplitRequest(int subtask, String host) {
      // A reader that has failed since it asked will ask again.
      if (!context.registeredReaders().containsKey(subtask)) {
        return;
      }
      FileSourceSplit next = shares.get(subtask).poll();
      if (next == null) {
        context.signalNoMoreSplits(subtask);
      } else {
        context.assignSplit(next, subtask);
      }
    }

    @Override
    public void addSplitsBack(List<FileSourceSplit> splits, int subtask) {
      splits.stream().sorted(LISTED.reversed()).forEach(shares.get(subtask)::addFirst);
    }

    @Override
    public PendingSplitsCheckpoint<FileSourceSplit> snapshotState(long checkpoint) {
      return PendingSplitsCheckpoint.fromCollectionSnapshot(
          shares.stream().flatMap(Deque::stream).toList());
    }

    @Override
    public void start() {}

    @Override
    public void addReader(int subtask) {}

    @Override
    public void close() {}
  }
}
