package wasmill.flink;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.operators.Triggerable;
import org.apache.flink.streaming.api.watermark.Watermark;

/** A keyed {@code process} function: hands records, and the timers that Flink fires, to it. */
final class ProcessOperator extends BatchingOperator implements Triggerable<WasmKey, WasmKey> {
  private static final long serialVersionUID = 1L;

  private transient Guest guest;
  private transient Store<VoidNamespace> store;
  private transient Timers timers;
  private transient Processor processor;

  /** The watermark before the one that is firing timers. */
  private transient long passed;

  ProcessOperator(WasmFunction function) {
    super(function, function.errorInput);
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    super.initializeState(context);
    Restore restore = new Restore(context, outputs.reporter, "process", WasmWindow.ROLLING);
    guest = openGuest();
    store = new Store<>(this, "wasmill-state", VoidNamespaceSerializer.INSTANCE);
    restore.upgrade(store, guest);
  }

  @Override
  public void open() throws Exception {
    timers = new Timers(this, this);
    processor = new Processor(this, guest, store, timers);
  }

  @Override
  int budget() {
    return guest.budget();
  }

  @Override
  void run(Batch batch) throws Exception {
    for (int at = 0; at < batch.size; at++) {
      WasmRecord record = batch.records[at];
      String flaw = record.key == null ? NO_KEY : flawOf(record);
      if (flaw == null) {
        processor.add(record, batch.times[at]);
      } else {
        outputs.fail(record, batch.times[at], new Fault(flaw));
      }
    }
  }

  @Override
  void settle() throws Exception {
    processor.run(timers.service.currentWatermark(), timers.service.currentProcessingTime());
  }

  @Override
  void advance(Watermark mark) throws Exception {
    passed = timers.service.currentWatermark();
    processor.draining |= mark.getTimestamp() == Long.MAX_VALUE;
    super.advance(mark);
  }

  @Override
  public void onEventTime(InternalTimer<WasmKey, WasmKey> fired) throws Exception {
    long time = fired.getTimestamp();
    if (addDue(fired, Math.max(passed, time))) {
      // Flink may still hold timers of this time, and all later ones.
      processor.run(
          Math.max(time - 1, Math.min(time, passed)), timers.service.currentProcessingTime());
    }
  }

  @Override
  public void onProcessingTime(InternalTimer<WasmKey, WasmKey> fired) throws Exception {
    long watermark = timers.service.currentWatermark();
    if (addDue(fired, watermark)) {
      processor.run(watermark, fired.getTimestamp() - 1);
    }
    flushSoon();
  }

  /** Returns whether a call's worth of timers is due. */
  private boolean addDue(InternalTimer<WasmKey, WasmKey> fired, long watermark) {
    timers.due.put(
        new Timer(fired.getKey(), fired.getTimestamp(), fired.getNamespace()), watermark);
    return timers.due.size() >= guest.budget();
  }

  @Override
  void drain() throws Exception {
    processor.draining = true;
    List<Timer> left = new ArrayList<>();
    timers.service.forEachProcessingTimeTimer(
        (name, time) -> left.add(new Timer((WasmKey) getCurrentKey(), time, name)));
    for (Timer timer : left) {
      setCurrentKey(timer.key());
      timers.unschedule(timer);
      timers.due.put(timer, timers.service.currentWatermark());
    }
  }
}
