package wasmill.flink;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/** Tumbling and sliding windows. */
final class AlignedWindows extends TimeWindows {
  private static final class Aligned extends Pane {
    final boolean isNew;

    Aligned(WasmKey key, TimeWindow window, Cell cell) {
      super(key, window, cell);
      isNew = cell.state() == null;
    }
  }

  private final Map<TimeWindow, Map<WasmKey, Pane>> panes = new HashMap<>();

  // Most records are in the window of the one before.
  private TimeWindow lastWindow;
  private Map<WasmKey, Pane> lastPanes;

  AlignedWindows(BatchingOperator operator, Folder folder, WasmWindow settings) throws Exception {
    super(operator, folder, settings);
  }

  @Override
  void begin() {
    super.begin();
    panes.clear();
    lastWindow = null;
  }

  @Override
  Placement place(WasmRecord record, long time) throws Exception {
    boolean taken = false;
    for (TimeWindow window : assign(record, time)) {
      if (!hasExpired(window)) {
        join(pane(record.key, window), record, time);
        taken = true;
      }
    }
    return taken ? Placement.TAKEN : missed(time);
  }

  private Pane pane(WasmKey key, TimeWindow window) throws Exception {
    if (!window.equals(lastWindow)) {
      lastWindow = window;
      lastPanes = panes.computeIfAbsent(window, any -> new HashMap<>());
    }
    Pane pane = lastPanes.get(key);
    if (pane == null) {
      pane = plan.open(new Aligned(key, lastWindow, store.get(key, lastWindow)));
      lastPanes.put(key, pane);
    }
    return pane;
  }

  @Override
  void save() throws Exception {
    for (Pane pane : plan.runs) {
      keep(pane, ((Aligned) pane).isNew);
    }
  }
}
