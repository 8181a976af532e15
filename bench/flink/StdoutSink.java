import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.java.tuple.Tuple2;

/**
 * Prints a key, a tab and a number. As in Wasmill's sink, a thread writes whatever has gathered as
 * soon as it can. Flink's own print() would cost the task a system call for every record.
 */
final class StdoutSink implements Sink<Tuple2<String, Long>> {
  private static final long serialVersionUID = 1L;

  @Override
  public SinkWriter<Tuple2<String, Long>> createWriter(WriterInitContext context) {
    Writer writer = new Writer();
    Thread thread = new Thread(writer::print, "stdout");
    // The JVM then waits for the last lines.
    thread.setDaemon(false);
    thread.start();
    return writer;
  }

  private static final class Writer implements SinkWriter<Tuple2<String, Long>> {
    private final StringBuilder pending = new StringBuilder();
    private boolean closed;

    @Override
    public synchronized void write(Tuple2<String, Long> result, Context context) {
      if (pending.isEmpty()) {
        notify();
      }
      pending.append(result.f0).append('\t').append(result.f1.longValue()).append('\n');
    }

    @Override
    public void flush(boolean endOfInput) {}

    @Override
    public synchronized void close() {
      closed = true;
      notify();
    }

    private void print() {
      try {
        for (String lines = take(); !lines.isEmpty(); lines = take()) {
          // One call, so that the subtasks' lines stay whole.
          System.out.write(lines.getBytes(StandardCharsets.UTF_8));
        }
      } catch (InterruptedException | IOException e) {
        throw new IllegalStateException("results were not printed", e);
      }
    }

    /** Waits for lines. There are none only after the last. */
    private synchronized String take() throws InterruptedException {
      while (pending.isEmpty() && !closed) {
        wait();
      }
      String lines = pending.toString();
      pending.setLength(0);
      return lines;
    }
  }
}
