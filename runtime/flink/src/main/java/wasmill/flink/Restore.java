package wasmill.flink;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.flink.api.common.state.BroadcastState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.state.StateInitializationContext;

/** Saves what an operator's state means, refuses state that does not fit, and migrates the rest. */
final class Restore {
  private static final String TYPE = "state type";
  private static final String VERSION = "state version";

  private final Reporter reporter;
  private final BroadcastState<String, String> saved;

  /** Refuses the state unless it is of this kind of function in these windows. */
  Restore(StateInitializationContext context, Reporter reporter, String kind, WasmWindow window)
      throws Exception {
    this.reporter = reporter;
    // Every subtask has the same entries, and so does one that a rescaling adds.
    var descriptor = new MapStateDescriptor<>("wasmill-settings", Types.STRING, Types.STRING);
    saved = context.getOperatorStateStore().getBroadcastState(descriptor);
    require("kind", kind);
    require("window", window.shape());
  }

  private void require(String setting, String is) throws Exception {
    String was = saved.get(setting);
    if (was != null && !was.equals(is)) {
      throw refusal("has another %s: it was `%s` and is now `%s`".formatted(setting, was, is));
    }
    saved.put(setting, is);
  }

  private WasmException refusal(String why) {
    return new WasmException.Permanent("step `" + reporter.step() + "` " + why);
  }

  /** Brings all cells to the version that the guest writes. */
  <N> void upgrade(Store<N> store, Guest guest) throws Exception {
    Signature signature = guest.function.signature;
    long to = signature.stateVersion();
    long from = saved.contains(VERSION) ? Long.parseLong(saved.get(VERSION)) : to;
    if (from != to && !signature.migratesFrom().contains(from)) {
      throw refusal(
          "has state of version %d, and `%s` has state version %d with no migration from %d"
              .formatted(from, signature.name(), to, from));
    } else if (from != to) {
      try (var places = store.places()) {
        migrate(store, places.iterator(), guest, from);
      }
      saved.remove(TYPE);
    }
    require(TYPE, signature.state().toString());
    saved.put(VERSION, Long.toString(to));
  }

  private <N> void migrate(
      Store<N> store, Iterator<Tuple2<WasmKey, N>> places, Guest guest, long from)
      throws Exception {
    Call call = new Call();
    List<Tuple2<WasmKey, N>> waiting = new ArrayList<>();
    while (places.hasNext() || !waiting.isEmpty()) {
      call.clear();
      call.add(Abi.STATE_VERSION, Call.PASSIVE, null, Abi.bytesOf(from), null, Abi.NO_TIME);
      List<Cell> cells = new ArrayList<>();
      while (cells.size() < guest.budget()
          && call.length < Call.FULL
          && (cells.size() < waiting.size() || places.hasNext())) {
        if (cells.size() == waiting.size()) {
          waiting.add(places.next());
        }
        var place = waiting.get(cells.size());
        Cell cell = store.get(place.f0, place.f1);
        if (cell.state() == null) {
          waiting.remove(cells.size());
        } else {
          call.add(Abi.STATE, cells.size(), place.f0, cell.state(), null, Abi.NO_TIME);
          cells.add(cell);
        }
      }
      Reply reply =
          cells.isEmpty() ? null : replyOf(guest.call(Abi.MIGRATE, call, cells.size()), from);
      if (reply != null) {
        while (reply.next()) {
          if (reply.tag() == Abi.ERROR) {
            throw failed(from, reply.fault());
          }
          int index = reply.input() - 1;
          var place = waiting.get(index);
          store.put(place.f0, place.f1, new Cell(reply.value(), cells.get(index).count()));
        }
        waiting.subList(0, cells.size()).clear();
      }
    }
  }

  /** Null asks for another call. */
  private Reply replyOf(Guest.Outcome outcome, long from) {
    if (outcome.blamed() != null) {
      throw failed(from, outcome.blamed());
    }
    return outcome.reply();
  }

  private WasmException failed(long from, Fault fault) {
    String why =
        reporter.showInput() ? Reporter.escape(fault.message()) : "`error_input` hides the reason";
    return refusal("failed to migrate its state from version " + from + ": " + why);
  }
}
