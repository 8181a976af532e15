package wasmill.flink.job;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.List;
import org.apache.flink.streaming.api.datastream.DataStreamSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.IOUtils;

/**
 * Connects, and reads until the peer closes. It is the kind of source that Flink's {@code
 * socketTextStream} is, which would decode bytes that are not text instead of failing their line.
 */
@SuppressWarnings("deprecation")
final class SocketRows
    implements org.apache.flink.streaming.api.functions.source.legacy.SourceFunction<Row> {
  private static final long serialVersionUID = 1L;
  private static final int CONNECT_MILLIS = 10_000;

  private final String address;
  private final Lines lines;
  private transient volatile Socket socket;
  private transient volatile boolean isCancelled;

  SocketRows(String address, Lines lines) {
    this.address = address;
    this.lines = lines;
  }

  DataStreamSource<Row> addTo(StreamExecutionEnvironment env) {
    return env.addSource(this, Row.TYPE);
  }

  @Override
  public void run(SourceContext<Row> context) {
    int colon = address.lastIndexOf(':');
    int port = Integer.parseInt(address.substring(colon + 1));
    try (Socket opened = new Socket()) {
      socket = opened;
      if (isCancelled) {
        return;
      }
      opened.connect(new InetSocketAddress(address.substring(0, colon), port), CONNECT_MILLIS);
      Lines.Reader reader = lines.new Reader(opened.getInputStream(), address, true);
      for (List<Row> rows = reader.next(); !rows.isEmpty(); rows = reader.next()) {
        for (Row row : rows) {
          synchronized (context.getCheckpointLock()) {
            context.collect(row);
          }
        }
      }
    } catch (IOException e) {
      if (!isCancelled) {
        throw new JobException(lines.cannotRead("from " + address), e);
      }
    }
  }

  @Override
  public void cancel() {
    isCancelled = true;
    IOUtils.closeSocket(socket);
  }
}
