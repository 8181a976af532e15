package wasmill.flink;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeutils.base.array.LongPrimitiveArraySerializer;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/** Session windows, which merge when they overlap or touch. */
final class SessionWindows extends TimeWindows {
  /** A session as the plan has it, with its pane if a record of the plan has joined it. */
  private record Session(TimeWindow window, Pane pane) {}

  private record Replaced(WasmKey key, TimeWindow window) {}

  private final BatchingOperator operator;

  /** The start and end of each of the key's sessions, in order. */
  private final ValueState<long[]> bounds;

  /** The sessions of the plan's keys, by their start. */
  private final Map<WasmKey, TreeMap<Long, Session>> drafts = new HashMap<>();

  private final List<Replaced> replaced = new ArrayList<>();

  SessionWindows(BatchingOperator operator, Folder folder, WasmWindow settings) throws Exception {
    super(operator, folder, settings);
    this.operator = operator;
    bounds =
        operator.getPartitionedState(
            VoidNamespace.INSTANCE,
            VoidNamespaceSerializer.INSTANCE,
            new ValueStateDescriptor<>("wasmill-sessions", LongPrimitiveArraySerializer.INSTANCE));
  }

  @Override
  void begin() {
    super.begin();
    drafts.clear();
    replaced.clear();
  }

  @Override
  Placement place(WasmRecord record, long time) throws Exception {
    WasmKey key = record.key;
    TreeMap<Long, Session> sessions = drafts.get(key);
    if (sessions == null) {
      operator.setCurrentKey(key);
      sessions = read();
      drafts.put(key, sessions);
    }
    var assigned = assign(record, time);
    if (assigned.size() != 1) {
      throw new WasmException.Permanent("an assigner that merges must give a record one window");
    }
    TimeWindow own = assigned.iterator().next();
    TimeWindow window = own;
    List<Session> touched = new ArrayList<>();
    for (Session session : sessions.headMap(own.getEnd(), true).descendingMap().values()) {
      if (!session.window.intersects(own)) {
        break;
      }
      touched.add(0, session);
      window = window.cover(session.window);
    }
    if (hasExpired(window)) {
      return missed(time);
    }
    // Sessions merge in the order of time, and one that is still being folded can only come first.
    if (touched.stream().skip(1).anyMatch(session -> session.pane != null)) {
      return Placement.LATER;
    }
    Pane pane = touched.isEmpty() ? plan.open(new Pane(key, window, Cell.EMPTY)) : null;
    for (Session session : touched) {
      sessions.remove(session.window.getStart());
      pane = session.pane == null ? absorb(pane, key, session.window) : session.pane;
    }
    pane.window = window;
    sessions.put(window.getStart(), new Session(window, pane));
    join(pane, record, time);
    return Placement.TAKEN;
  }

  /** Merges a stored session into a pane, or starts a pane with it. */
  private Pane absorb(Pane pane, WasmKey key, TimeWindow stored) throws Exception {
    Cell cell = store.get(key, stored);
    replaced.add(new Replaced(key, stored));
    if (pane == null) {
      return plan.open(new Pane(key, stored, cell));
    }
    plan.add(
        pane, Abi.MERGE, new WasmRecord(ValueType.BYTES, key, cell.state(), null), Abi.NO_TIME);
    pane.count = Math.max(pane.count, cell.count());
    return pane;
  }

  @Override
  void save() throws Exception {
    for (Replaced old : replaced) {
      discard(old.key, old.window);
    }
    for (Pane pane : plan.runs) {
      keep(pane, true);
      TreeMap<Long, Session> sessions = drafts.remove(pane.key);
      if (sessions != null) {
        write(sessions);
      }
    }
  }

  @Override
  void expired(TimeWindow window) throws Exception {
    TreeMap<Long, Session> sessions = read();
    sessions.remove(window.getStart());
    write(sessions);
  }

  private TreeMap<Long, Session> read() throws Exception {
    TreeMap<Long, Session> sessions = new TreeMap<>();
    long[] all = bounds.value();
    for (int at = 0; all != null && at < all.length; at += 2) {
      sessions.put(all[at], new Session(new TimeWindow(all[at], all[at + 1]), null));
    }
    return sessions;
  }

  private void write(TreeMap<Long, Session> sessions) throws Exception {
    long[] all = new long[2 * sessions.size()];
    int at = 0;
    for (Session session : sessions.values()) {
      all[at++] = session.window.getStart();
      all[at++] = session.window.getEnd();
    }
    bounds.update(at == 0 ? null : all);
  }
}
