package wasmill.flink.job;

import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.List;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSourceSplit;
import org.apache.flink.connector.file.src.reader.BulkFormat;
import org.apache.flink.connector.file.src.util.CheckpointedPosition;
import org.apache.flink.connector.file.src.util.IteratorResultIterator;
import org.apache.flink.core.fs.Path;

/**
 * The format for Flink's file source. A file is one split, since only its start tells how it is
 * packed and laid out. A restore reads it again, and drops the rows that the checkpoint has.
 */
final class FileRows implements BulkFormat<Row, FileSourceSplit> {
  private static final long serialVersionUID = 1L;

  private final Lines lines;

  /** What errors call each file. */
  private final HashMap<Path, String> names = new HashMap<>();

  FileRows(List<Plan.File> files, Lines lines) {
    this.lines = lines;
    files.forEach(file -> names.put(new Path(file.uri()), file.name()));
  }

  @Override
  public Reader<Row> createReader(Configuration config, FileSourceSplit split) {
    return restoreReader(config, split);
  }

  @Override
  public Reader<Row> restoreReader(Configuration config, FileSourceSplit split) {
    Path path = split.path();
    long done = split.getReaderPosition().map(it -> it.getRecordsAfterOffset()).orElse(0L);
    try {
      String name = names.getOrDefault(path, path.toString());
      long size = path.getFileSystem().getFileStatus(path).getLen();
      // A file may grow before it is read, but a restart counts on the rows that it had.
      if (size < split.length()) {
        throw new JobException.Permanent(
            lines.cannotRead(name)
                + ": it has shrunk from %d to %d bytes".formatted(split.length(), size));
      }
      InputStream file = path.getFileSystem().open(path);
      return new Batches(file, lines.new Reader(file, name, false), done);
    } catch (IOException e) {
      throw new JobException(lines.cannotRead(path.getPath() + " on a TaskManager"), e);
    }
  }

  @Override
  public boolean isSplittable() {
    return false;
  }

  @Override
  public TypeInformation<Row> getProducedType() {
    return Row.TYPE;
  }

  private static final class Batches implements Reader<Row> {
    private final InputStream file;
    private final Lines.Reader reader;
    private final long done;
    private long read;

    Batches(InputStream file, Lines.Reader reader, long done) {
      this.file = file;
      this.reader = reader;
      this.done = done;
    }

    @Override
    public RecordIterator<Row> readBatch() throws IOException {
      for (List<Row> rows = reader.next(); !rows.isEmpty(); rows = reader.next()) {
        long first = Math.max(read, done);
        read += rows.size();
        if (read > first) {
          var fresh = rows.listIterator(rows.size() - (int) (read - first));
          return new IteratorResultIterator<>(fresh, CheckpointedPosition.NO_OFFSET, first);
        }
      }
      return null;
    }

    @Override
    public void close() throws IOException {
      file.close();
    }
  }
}
