package wasmill.flink;

import java.util.Arrays;

/** Records that wait for a call, with their timestamps. */
final class Batch {
  /** The largest budget that the sandbox gives. */
  static final int MOST = 4096;

  final WasmRecord[] records = new WasmRecord[MOST];
  final long[] times = new long[MOST];
  int size;
  private long bytes;

  void add(WasmRecord record, long time) {
    records[size] = record;
    times[size++] = time;
    bytes += record.size();
  }

  boolean isFull(int budget) {
    return size >= Math.min(budget, MOST) || bytes >= Call.FULL;
  }

  void clear() {
    Arrays.fill(records, 0, size, null);
    size = 0;
    bytes = 0;
  }
}
