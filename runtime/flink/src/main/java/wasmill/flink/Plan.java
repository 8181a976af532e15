package wasmill.flink;

import java.util.ArrayList;
import java.util.List;

/** The plan of a keyed call: runs, each a key's state followed by that key's frames. */
final class Plan<R extends Plan.Run> {
  /** Leaves room under the ABI's limit for one more record in very many windows. */
  private static final int FULL_FRAMES = 16 << 10;

  private static final int MAX_BYTES = 1 << 30;

  static class Run {
    final WasmKey key;

    /** What it starts from, and after the call what it ends with. */
    byte[] state;

    Item first;
    Item last;

    Run(WasmKey key, byte[] state) {
      this.key = key;
      this.state = state;
    }
  }

  /** One frame of a run. */
  static final class Item {
    final Run run;
    final int tag;
    final int slot;
    final WasmRecord record;
    final long time;
    Item next;

    /** The number of its frame in the call. */
    int input;

    /** Where its answers start in the reply, or -1 if it has none. */
    int answer = -1;

    /** In a fold, the accumulator after it, if the call gave that. */
    byte[] after;

    private Item(Run run, int tag, int slot, WasmRecord record, long time) {
      this.run = run;
      this.tag = tag;
      this.slot = slot;
      this.record = record;
      this.time = time;
    }
  }

  final List<R> runs = new ArrayList<>();

  /** In the order that they were added. */
  final List<Item> items = new ArrayList<>();

  /** How many of the stream's records, or timers, the items stand for. */
  int records;

  private long bytes;

  void clear() {
    runs.clear();
    items.clear();
    records = 0;
    bytes = 0;
  }

  boolean isFull(int budget) {
    return records >= budget || bytes >= 2 * Call.FULL || frames() >= FULL_FRAMES;
  }

  /** Whether it can be made into a call at all, for a guest with this much memory. */
  boolean fits(long memory) {
    return frames() < Abi.MAX_FRAMES && bytes <= Math.min(memory, MAX_BYTES);
  }

  private int frames() {
    return runs.size() + items.size();
  }

  R open(R run) {
    runs.add(run);
    bytes += Abi.HEADER + run.key.bytes.length + (run.state == null ? 0 : run.state.length);
    return run;
  }

  /** Adds a frame, as part of the record that is being planned. */
  Item add(Run run, int tag, WasmRecord record, long time) {
    Item item = new Item(run, tag, tag == Abi.WATERMARK ? Call.PASSIVE : records, record, time);
    if (run.last == null) {
      run.first = item;
    } else {
      run.last.next = item;
    }
    run.last = item;
    items.add(item);
    bytes += record.size();
    return item;
  }

  /** Appends the runs to a call, and returns the item of each of its frames that is one. */
  Item[] write(Call call) {
    Item[] byFrame = new Item[call.frames + frames()];
    for (Run run : runs) {
      call.add(Abi.STATE, Call.RUN, run.key, run.state, null, Abi.NO_TIME);
      for (Item item = run.first; item != null; item = item.next) {
        item.input = call.frames;
        byFrame[item.input] = item;
        call.add(item.tag, item.slot, item.record, item.time);
      }
    }
    return byFrame;
  }
}
