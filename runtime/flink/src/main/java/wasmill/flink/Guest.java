package wasmill.flink;

import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.flink.runtime.execution.CancelTaskException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.util.FlinkUserCodeClassLoader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An opened function. A call is a transaction: its caller changes nothing until it has a reply.
 * After a trap the caller offers the same records again, and the budget leads it through them until
 * the one at fault is alone.
 */
final class Guest implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Guest.class);
  private static final AtomicBoolean WARNED = new AtomicBoolean();
  private static final int REPLIED = 0;
  private static final int BLAMED = 2;

  /** A reply, or the fault of the call's one record, or with neither the request to call again. */
  record Outcome(Reply reply, Fault blamed) {
    boolean isRetry() {
      return reply == null && blamed == null;
    }
  }

  final WasmFunction function;
  private final String subtask;
  private long handle;
  private int budget = 1;
  // Once the function has opened, any line of its log may show a record.
  private boolean hidesLog;

  /** Log lines go under the name {@code subtask}. */
  Guest(WasmFunction function, String subtask) {
    this.function = function;
    this.subtask = subtask;
    if (Guest.class.getClassLoader() instanceof FlinkUserCodeClassLoader
        && !WARNED.getAndSet(true)) {
      LOG.warn(
          "wasmill-flink.jar came with the job, so every job loads its native library once more"
              + " and never frees it; put the jar in Flink's lib/ folder instead");
    }
    try {
      handle = function.module.open(function.signature.name(), function.config);
    } catch (WasmException e) {
      throw new WasmException("`" + function + "` cannot open: " + e.getMessage());
    }
    log(Native.logs(handle));
    hidesLog = !function.errorInput;
  }

  /** The most records that the next call may have. */
  int budget() {
    return budget;
  }

  /** Calls it with frames that stand for so many of the stream's records. */
  synchronized Outcome call(int op, Call call, int records) {
    // Timers can keep a task busy for ever, and Flink ends the JVM over one that it cannot cancel.
    if (handle == 0 || Thread.currentThread().isInterrupted()) {
      throw new CancelTaskException("`" + function + "` was closed or interrupted");
    }
    int[] sizes = {call.length, call.frames, records, call.longestKey};
    byte[] answer;
    try {
      answer = Native.call(handle, op, call.bytes, call.slots, sizes);
    } catch (WasmException e) {
      throw new WasmException("`" + function + "` cannot go on: " + e.getMessage());
    }
    budget = sizes[1];
    if (sizes[2] != 0) {
      log(Native.logs(handle));
    }
    return new Outcome(
        sizes[0] == REPLIED ? new Reply(answer) : null,
        sizes[0] == BLAMED ? Fault.parse(answer) : null);
  }

  private void log(byte[] lines) {
    if (hidesLog) {
      return;
    }
    for (JsonNode line : Json.parse(lines)) {
      String text = line.get(1).asText();
      switch (line.get(0).asInt()) {
        case 0 -> LOG.debug("[{}] {}", subtask, text);
        case 1 -> LOG.info("[{}] {}", subtask, text);
        case 2 -> LOG.warn("[{}] {}", subtask, text);
        default -> LOG.error("[{}] {}", subtask, text);
      }
    }
  }

  @Override
  public synchronized void close() {
    long open = handle;
    handle = 0;
    if (open != 0) {
      log(Native.close(open));
    }
  }
}
