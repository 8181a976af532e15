package wasmill.flink.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import wasmill.flink.Internals;
import wasmill.flink.ValueType;
import wasmill.flink.WasmException;
import wasmill.flink.WasmRecord;

/** How a step reads files or a socket. */
record Lines(String step, Plan.Format format, ValueType type, int maxRecord)
    implements Serializable {
  private static final int CHUNK = 64 << 10;

  /** The rows of one file or connection. */
  final class Reader {
    private final Host host = Host.reader(format, maxRecord);
    private final byte[] chunk = new byte[CHUNK];
    private final InputStream input;
    private final String name;
    private final boolean isLive;
    private boolean hasEnded;

    /** Where the input {@code isLive}, no row waits for those behind it. */
    Reader(InputStream input, String name, boolean isLive) {
      this.input = input;
      this.name = name;
      this.isLive = isLive;
    }

    /** Waits for some rows. There are none only at the end. */
    List<Row> next() throws IOException {
      ByteBuffer batch = decode();
      while (!batch.hasRemaining() && !hasEnded) {
        int length = input.read(chunk);
        hasEnded = length < 0;
        boolean pauses = isLive && !hasEnded && input.available() == 0;
        host.push(hasEnded ? null : Arrays.copyOf(chunk, length), pauses);
        batch = decode();
      }
      List<Row> rows = new ArrayList<>();
      while (batch.hasRemaining()) {
        long line = batch.getLong();
        WasmRecord record = Internals.record(type, null, take(batch), null);
        byte[] fault = take(batch);
        String why = fault.length == 0 ? null : new String(fault, UTF_8);
        rows.add(new Row(record.withPosition(name, line), why, 0));
      }
      return rows;
    }

    private ByteBuffer decode() {
      try {
        return host.rows();
      } catch (WasmException e) {
        throw new JobException.Permanent(cannotRead(name), new IOException(e.getMessage()));
      }
    }
  }

  String cannotRead(String name) {
    return "step `%s`: cannot read %s".formatted(step, name);
  }

  private static byte[] take(ByteBuffer batch) {
    byte[] bytes = new byte[batch.getInt()];
    batch.get(bytes);
    return bytes;
  }
}
