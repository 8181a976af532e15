package wasmill.flink;

import java.util.TreeMap;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeutils.base.BooleanSerializer;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.operators.InternalTimerService;
import org.apache.flink.streaming.api.operators.Triggerable;

/**
 * The timers of a {@code process} function. Flink's timer service holds them until they are due,
 * and then they wait here for a call. Methods that take a timer need its key to be the current one.
 */
final class Timers {
  /** The timers that are due, each with the watermark that the function sees at it. */
  final TreeMap<Timer, Long> due = new TreeMap<>(Timer.ORDER);

  final InternalTimerService<WasmKey> service;

  /** The key's timers, due or not. The service cannot say whether it has one, or how many. */
  private final MapState<WasmKey, Boolean> pending;

  Timers(BatchingOperator operator, Triggerable<WasmKey, WasmKey> target) throws Exception {
    service = operator.getInternalTimerService("wasmill-timers", KeySerializer.INSTANCE, target);
    pending =
        operator.getPartitionedState(
            VoidNamespace.INSTANCE,
            VoidNamespaceSerializer.INSTANCE,
            new MapStateDescriptor<>(
                "wasmill-timer-ids", KeySerializer.INSTANCE, BooleanSerializer.INSTANCE));
  }

  boolean has(Timer timer) throws Exception {
    return pending.contains(timer.id());
  }

  /** Adds one that is not there yet, to fire when its time comes. */
  void schedule(Timer timer) throws Exception {
    pending.put(timer.id(), true);
    if (timer.isEventTime()) {
      service.registerEventTimeTimer(timer.name(), timer.time());
    } else {
      service.registerProcessingTimeTimer(timer.name(), timer.time());
    }
  }

  /** Adds one that is not there yet, to fire before the next record. */
  void addDue(Timer timer, long watermark) throws Exception {
    pending.put(timer.id(), true);
    due.put(timer, watermark);
  }

  /** Removes one that is there. Returns whether it was due. */
  boolean remove(Timer timer) throws Exception {
    pending.remove(timer.id());
    if (due.remove(timer) != null) {
      return true;
    }
    unschedule(timer);
    return false;
  }

  /** Takes one out of Flink's service only. */
  void unschedule(Timer timer) {
    if (timer.isEventTime()) {
      service.deleteEventTimeTimer(timer.name(), timer.time());
    } else {
      service.deleteProcessingTimeTimer(timer.name(), timer.time());
    }
  }
}
