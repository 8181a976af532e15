package wasmill.flink;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.operators.InternalTimerService;
import org.apache.flink.streaming.api.operators.Triggerable;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner.WindowAssignerContext;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/** Windows of either clock, which fire and expire by the rules of Flink's own window operator. */
abstract class TimeWindows extends Windows implements Triggerable<WasmKey, TimeWindow> {
  final Store<TimeWindow> store;
  private final BatchingOperator operator;
  private final WasmWindow settings;
  private final boolean isEventTime;
  private InternalTimerService<TimeWindow> timers;

  // Both clocks stand still during a plan.
  private long watermark;
  private long now;

  private final WindowAssignerContext context =
      new WindowAssignerContext() {
        @Override
        public long getCurrentProcessingTime() {
          return now;
        }
      };

  TimeWindows(BatchingOperator operator, Folder folder, WasmWindow settings) throws Exception {
    super(folder);
    this.operator = operator;
    this.settings = settings;
    isEventTime = settings.isEventTime();
    store = new Store<>(operator, "wasmill-windows", new TimeWindow.Serializer());
  }

  @Override
  final Store<?> store() {
    return store;
  }

  @Override
  final void open() {
    timers =
        operator.getInternalTimerService(
            "wasmill-window-timers", new TimeWindow.Serializer(), this);
  }

  @Override
  void begin() {
    super.begin();
    watermark = timers.currentWatermark();
    now = timers.currentProcessingTime();
  }

  final Collection<TimeWindow> assign(WasmRecord record, long time) {
    return settings.assigner.assignWindows(record, time, context);
  }

  private long plusLateness(long time) {
    long sum = time + settings.lateness;
    return sum < time ? Long.MAX_VALUE : sum;
  }

  private long expiry(TimeWindow window) {
    return plusLateness(window.maxTimestamp());
  }

  final boolean hasExpired(TimeWindow window) {
    return isEventTime && expiry(window) <= watermark;
  }

  private boolean isOverdue(TimeWindow window) {
    return isEventTime && window.maxTimestamp() <= watermark;
  }

  /** What becomes of a record that no window took. */
  final Placement missed(long time) {
    return isEventTime && plusLateness(time) <= watermark ? Placement.LATE : Placement.SKIPPED;
  }

  /** Adds a record to a window, which fires at once if its end has passed. */
  final void join(Pane pane, WasmRecord record, long time) {
    Plan.Item item = plan.add(pane, Abi.RECORD, record, time);
    if (isOverdue(pane.window)) {
      byte[] attributes = Attributes.withWindow(null, pane.window, pane.count++);
      fireAfter(item, attributes, pane.window.maxTimestamp());
    }
  }

  /** Stores a window. It has one timer at a time: for its end, and then for its expiry. */
  final void keep(Pane pane, boolean isNew) throws Exception {
    TimeWindow window = pane.window;
    store.put(pane.key, window, new Cell(pane.state, pane.count));
    // A restore forgets the watermark, so a window that has fired can be open again.
    if (isNew || pane.count > 0) {
      setTimer(window, isOverdue(window) ? expiry(window) : window.maxTimestamp());
    }
  }

  private void setTimer(TimeWindow window, long time) {
    if (isEventTime) {
      timers.registerEventTimeTimer(window, time);
    } else {
      timers.registerProcessingTimeTimer(window, time);
    }
  }

  /** Removes a window that has not expired, with its timers. */
  final void discard(WasmKey key, TimeWindow window) {
    store.remove(key, window);
    if (isEventTime) {
      timers.deleteEventTimeTimer(window, window.maxTimestamp());
      timers.deleteEventTimeTimer(window, expiry(window));
    } else {
      timers.deleteProcessingTimeTimer(window, window.maxTimestamp());
    }
  }

  /** Notes that a window of the current key is gone for good. */
  void expired(TimeWindow window) throws Exception {}

  @Override
  public final void onEventTime(InternalTimer<WasmKey, TimeWindow> timer) throws Exception {
    ring(timer.getKey(), timer.getNamespace(), timer.getTimestamp());
  }

  @Override
  public final void onProcessingTime(InternalTimer<WasmKey, TimeWindow> timer) throws Exception {
    ring(timer.getKey(), timer.getNamespace(), timer.getTimestamp());
    // Flink does not say which timer is the last, and an aggregate's results are batched.
    operator.flushSoon();
  }

  private void ring(WasmKey key, TimeWindow window, long time) throws Exception {
    Cell cell = store.get(key, window);
    if (cell.state() == null) {
      return;
    }
    boolean fires = time == window.maxTimestamp();
    if (time >= expiry(window)) {
      store.remove(key, window);
      expired(window);
    } else {
      store.put(key, window, new Cell(cell.state(), cell.count() + (fires ? 1 : 0)));
      setTimer(window, expiry(window));
    }
    if (fires) {
      folder.emit(key, cell.state(), Attributes.withWindow(null, window, cell.count()), time);
    }
  }

  @Override
  final void fireOpenWindows() throws Exception {
    List<Tuple2<WasmKey, TimeWindow>> open = new ArrayList<>();
    timers.forEachProcessingTimeTimer(
        (window, time) -> open.add(Tuple2.of((WasmKey) operator.getCurrentKey(), window)));
    open.sort(Comparator.comparingLong(place -> place.f1.getEnd()));
    for (var place : open) {
      ring(place.f0, place.f1, place.f1.maxTimestamp());
      discard(place.f0, place.f1);
    }
  }
}
