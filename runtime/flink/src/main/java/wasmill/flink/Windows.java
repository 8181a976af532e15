package wasmill.flink;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/**
 * Decides which accumulators a record joins, and when they fire. It changes no state until {@link
 * #commit}, so a plan that meets a fault can be thrown away.
 */
abstract class Windows {
  enum Placement {
    TAKEN,
    /** It cannot share a call with the records before it. */
    LATER,
    LATE,
    /** No window has it, yet it is not late: it lies between two. */
    SKIPPED
  }

  /** A key's accumulator in one window. */
  static class Pane extends Plan.Run {
    /** Null outside windows of time. */
    TimeWindow window;

    /** As in {@link Cell}. */
    int count;

    Pane(WasmKey key, TimeWindow window, Cell cell) {
      super(key, cell.state());
      this.window = window;
      this.count = cell.count();
    }
  }

  /** A result that a record causes: the accumulator after its item. */
  private record Firing(Plan.Item item, byte[] attributes, long time) {}

  final Plan<Pane> plan = new Plan<>();
  final Folder folder;
  private final List<Firing> firings = new ArrayList<>();

  Windows(Folder folder) {
    this.folder = folder;
  }

  abstract Store<?> store();

  /** Starts timers, once the state is in place. */
  void open() {}

  /** Starts a new plan. */
  void begin() {
    plan.clear();
    firings.clear();
  }

  abstract Placement place(WasmRecord record, long time) throws Exception;

  /** Stores what the plan has folded. */
  abstract void save() throws Exception;

  /** Fires the windows that no watermark does. */
  abstract void fireOpenWindows() throws Exception;

  final void fireAfter(Plan.Item item, byte[] attributes, long time) {
    firings.add(new Firing(item, attributes, time));
  }

  /** Whether a result needs an accumulator from the middle of a run. */
  final boolean needsScan() {
    return firings.stream().anyMatch(firing -> firing.item.next != null);
  }

  final void commit() throws Exception {
    save();
    for (Firing firing : firings) {
      folder.emit(firing.item.run.key, firing.item.after, firing.attributes, firing.time);
    }
  }
}
