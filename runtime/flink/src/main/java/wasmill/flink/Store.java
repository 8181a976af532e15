package wasmill.flink;

import java.util.stream.Stream;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.state.KeyedStateBackend;
import org.apache.flink.runtime.state.internal.InternalValueState;
import org.apache.flink.streaming.api.operators.sorted.state.BatchExecutionKeyedStateBackend;

/**
 * The cells of an operator in Flink's keyed state, by key and namespace. Each method leaves its key
 * as the backend's current one, to which timers belong.
 */
final class Store<N> {
  private final String name;
  private final KeyedStateBackend<WasmKey> backend;
  private final InternalValueState<WasmKey, N, Cell> cells;

  @SuppressWarnings("unchecked") // Flink's own window operator makes the same cast.
  Store(BatchingOperator operator, String name, TypeSerializer<N> namespaces) throws Exception {
    this.name = name;
    backend = operator.getKeyedStateBackend();
    // That backend holds one key at a time, and a batch has many.
    if (backend instanceof BatchExecutionKeyedStateBackend) {
      throw new WasmException.Permanent(
          "keyed Wasm operators need `execution.runtime-mode: STREAMING`, which takes bounded input too");
    }
    var descriptor = new ValueStateDescriptor<>(name, CellSerializer.INSTANCE);
    cells =
        (InternalValueState<WasmKey, N, Cell>)
            backend.getOrCreateKeyedState(namespaces, descriptor);
  }

  /** The cell, which is {@link Cell#EMPTY} if there is none. */
  Cell get(WasmKey key, N namespace) throws Exception {
    select(key, namespace);
    Cell cell = cells.value();
    return cell == null ? Cell.EMPTY : cell;
  }

  void put(WasmKey key, N namespace, Cell cell) throws Exception {
    select(key, namespace);
    cells.update(cell);
  }

  void remove(WasmKey key, N namespace) {
    select(key, namespace);
    cells.clear();
  }

  private void select(WasmKey key, N namespace) {
    if (backend.getCurrentKey() != key) {
      backend.setCurrentKey(key);
    }
    cells.setCurrentNamespace(namespace);
  }

  /** Where all cells are. They may be changed while this is read, and it must be closed. */
  Stream<Tuple2<WasmKey, N>> places() {
    Stream<Tuple2<WasmKey, N>> places = backend.getKeysAndNamespaces(name);
    // A backend on disk iterates over a snapshot, and may hold more than memory does.
    if (backend.isSafeToReuseKVState()) {
      return places;
    }
    try (places) {
      return places.toList().stream();
    }
  }
}
