package wasmill.flink;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.runtime.state.StateInitializationContext;

/**
 * A reduce or an aggregate, rolling or in windows. It reads and writes a key's state once for a
 * whole batch, which one call folds.
 */
final class FoldOperator extends BatchingOperator {
  private static final long serialVersionUID = 1L;

  /**
   * The furthest from 1970 that a window's timestamp may be, so that its bounds cannot overflow.
   */
  private static final long MAX_TIME = 253_402_000_000_000L;

  /** A record of the batch that joins no call: it has this flaw, or with none it is late. */
  private record Aside(int index, String flaw) {}

  private final Internals.Fold builtin;
  private final WasmWindow window;
  private final boolean needsTime;

  private transient Folder folder;
  private transient Windows windows;

  /** The most records in the next plan. It shrinks to end a plan just before a failed record. */
  private transient int most;

  FoldOperator(WasmFunction function, WasmWindow window) {
    this(function, null, window, function.errorInput);
  }

  FoldOperator(Internals.Fold builtin, WasmWindow window, boolean showInput) {
    this(null, builtin, window, showInput);
  }

  private FoldOperator(
      WasmFunction function, Internals.Fold builtin, WasmWindow window, boolean showInput) {
    super(function, showInput);
    this.builtin = builtin;
    this.window = window;
    needsTime = window.isEventTime();
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    super.initializeState(context);
    String kind = function == null ? builtin.name() : function.signature.kind();
    Restore restore = new Restore(context, outputs.reporter, kind, window);
    Guest guest = function == null ? null : openGuest();
    folder =
        guest == null
            ? new BuiltinFolder(builtin, outputs)
            : new GuestFolder(guest, kind.equals("aggregate") ? openGuest() : null, outputs);
    if (window.assigner == null) {
      windows = new CountWindows(this, folder, window.count);
    } else if (window.merges()) {
      windows = new SessionWindows(this, folder, window);
    } else {
      windows = new AlignedWindows(this, folder, window);
    }
    if (guest != null) {
      restore.upgrade(windows.store(), guest);
    }
    most = Batch.MOST;
  }

  @Override
  public void open() {
    windows.open();
  }

  @Override
  int budget() {
    return folder.budget();
  }

  @Override
  void run(Batch batch) throws Exception {
    for (int from = 0; from < batch.size; ) {
      from = fold(batch, from);
    }
  }

  /** Plans and makes one call. Returns the first record that is still to be dealt with. */
  private int fold(Batch batch, int from) throws Exception {
    windows.begin();
    Plan<?> plan = windows.plan;
    List<Aside> asides = new ArrayList<>();
    int budget = Math.min(most, folder.budget());
    int first = -1;
    int end = from;
    for (; end < batch.size && !plan.isFull(budget); end++) {
      String flaw = flawOf(batch.records[end], batch.times[end]);
      var placement = flaw == null ? windows.place(batch.records[end], batch.times[end]) : null;
      if (placement == Windows.Placement.TAKEN) {
        first = plan.records++ == 0 ? end : first;
      } else if (placement == Windows.Placement.LATER) {
        break;
      } else if (placement != Windows.Placement.SKIPPED) {
        asides.add(new Aside(end, flaw));
      }
    }

    Folder.Failure failure = plan.records == 0 ? null : folder.fold(plan, windows.needsScan());
    if (failure == null) {
      windows.commit();
      setAside(batch, asides, end);
      most = Math.min(2 * most, Batch.MOST);
      return end;
    } else if (failure.fault() == null) {
      return from;
    } else if (failure.record() > 0) {
      // The plan took that record's place in its windows for granted, so it has to end before it.
      most = failure.record();
      return from;
    }
    setAside(batch, asides, first);
    outputs.fail(batch.records[first], batch.times[first], failure.fault());
    most = Math.max(1, most / 2);
    return first + 1;
  }

  private String flawOf(WasmRecord record, long time) {
    if (record.key == null) {
      return NO_KEY;
    } else if (needsTime && (time < -MAX_TIME || time > MAX_TIME)) {
      return "the record has no timestamp, or one out of range";
    }
    return flawOf(record);
  }

  private void setAside(Batch batch, List<Aside> asides, int end) {
    for (Aside aside : asides) {
      if (aside.index >= end) {
        return;
      } else if (aside.flaw == null) {
        outputs.late(batch.records[aside.index], batch.times[aside.index]);
      } else {
        outputs.fail(batch.records[aside.index], batch.times[aside.index], new Fault(aside.flaw));
      }
    }
  }

  @Override
  void settle() {
    folder.settle();
  }

  @Override
  void drain() throws Exception {
    if (window.firesAtEnd) {
      windows.fireOpenWindows();
    }
  }
}
