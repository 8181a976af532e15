package wasmill.flink;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.Serializable;
import java.time.Duration;
import org.apache.flink.streaming.api.windowing.assigners.MergingWindowAssigner;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.triggers.EventTimeTrigger;
import org.apache.flink.streaming.api.windowing.triggers.ProcessingTimeTrigger;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/** The windows of a reduce or an aggregate. It is immutable. */
public final class WasmWindow implements Serializable {
  private static final long serialVersionUID = 1L;

  /** No window: a result for every record. */
  static final WasmWindow ROLLING = new WasmWindow(null, 0, 0, false);

  /** Null outside windows of time. */
  final WindowAssigner<? super WasmRecord, TimeWindow> assigner;

  /** The size of a count window, or else 0. */
  final int count;

  final long lateness;
  final boolean firesAtEnd;

  private WasmWindow(
      WindowAssigner<? super WasmRecord, TimeWindow> assigner,
      int count,
      long lateness,
      boolean firesAtEnd) {
    this.assigner = assigner;
    this.count = count;
    this.lateness = lateness;
    this.firesAtEnd = firesAtEnd;
  }

  /**
   * Flink's tumbling, sliding or session windows, of either clock. An assigner of your own must
   * fire at a window's end, and if it merges, must merge the windows that overlap or touch.
   */
  public static WasmWindow of(WindowAssigner<? super WasmRecord, TimeWindow> assigner) {
    Class<?> usual = assigner.isEventTime() ? EventTimeTrigger.class : ProcessingTimeTrigger.class;
    checkArgument(
        assigner.getDefaultTrigger().getClass() == usual,
        "the assigner's default trigger must be %s",
        usual.getSimpleName());
    return new WasmWindow(assigner, 0, 0, false);
  }

  /** Windows of so many records of a key. */
  public static WasmWindow ofCount(int records) {
    checkArgument(records > 0, "a count window needs at least one record");
    return new WasmWindow(null, records, 0, false);
  }

  /** The same event-time windows, kept this long after they fire. Each record fires them again. */
  public WasmWindow withLateness(Duration lateness) {
    checkArgument(!lateness.isNegative(), "lateness cannot be negative");
    checkArgument(lateness.isZero() || isEventTime(), "only event-time windows have lateness");
    return new WasmWindow(assigner, count, lateness.toMillis(), firesAtEnd);
  }

  /**
   * The same windows, firing at the end of input if they are still open. Flink drops open
   * processing-time and count windows, and so does this class by default.
   */
  public WasmWindow firingAtEnd() {
    return new WasmWindow(assigner, count, lateness, true);
  }

  boolean isEventTime() {
    return assigner != null && assigner.isEventTime();
  }

  boolean merges() {
    return assigner instanceof MergingWindowAssigner;
  }

  /** What is saved with the state, and must be the same at a restore. */
  String shape() {
    if (assigner == null) {
      return count == 0 ? "none" : "count(" + count + ")";
    }
    // Object's own toString differs from run to run.
    return assigner.toString().replace("@" + Integer.toHexString(assigner.hashCode()), "");
  }
}
