package wasmill.flink;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;

/** One accumulator a key: a count window, or with the size 0 a result for every record. */
final class CountWindows extends Windows {
  private static final VoidNamespace ONLY = VoidNamespace.INSTANCE;

  private final int size;
  private final Store<VoidNamespace> store;
  private final Map<WasmKey, Pane> panes = new HashMap<>();

  /** Part-filled windows take the latest timestamp, so that none downstream finds them late. */
  private long latest = Abi.NO_TIME;

  CountWindows(BatchingOperator operator, Folder folder, int size) throws Exception {
    super(folder);
    this.size = size;
    store = new Store<>(operator, "wasmill-state", VoidNamespaceSerializer.INSTANCE);
  }

  @Override
  Store<?> store() {
    return store;
  }

  @Override
  void begin() {
    super.begin();
    panes.clear();
  }

  @Override
  Placement place(WasmRecord record, long time) throws Exception {
    latest = Math.max(latest, time);
    Pane pane = panes.get(record.key);
    if (pane == null || isComplete(pane)) {
      Cell cell = pane == null ? store.get(record.key, ONLY) : Cell.EMPTY;
      pane = plan.open(new Pane(record.key, null, cell));
      panes.put(record.key, pane);
    }
    Plan.Item item = plan.add(pane, Abi.RECORD, record, time);
    if (size == 0 || ++pane.count == size) {
      fireAfter(item, null, time);
    }
    return Placement.TAKEN;
  }

  private boolean isComplete(Pane pane) {
    return size > 0 && pane.count == size;
  }

  @Override
  void save() throws Exception {
    for (Pane pane : plan.runs) {
      if (isComplete(pane)) {
        store.remove(pane.key, ONLY);
      } else {
        store.put(pane.key, ONLY, new Cell(pane.state, pane.count));
      }
    }
  }

  @Override
  void fireOpenWindows() throws Exception {
    try (var places = store.places()) {
      for (var each = places.iterator(); each.hasNext(); ) {
        WasmKey key = each.next().f0;
        byte[] accumulator = store.get(key, ONLY).state();
        store.remove(key, ONLY);
        folder.emit(key, accumulator, null, latest);
      }
    }
  }
}
