package wasmill.flink;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.runtime.state.VoidNamespace;

/**
 * Runs due timers and then records through a {@code process} function, many to a call. That is a
 * guess that no event changes which timers are due. Where one does, its key's later events are run
 * again in the next call, so every key sees its events in the right order.
 */
final class Processor {
  private static final WasmRecord NOTHING =
      new WasmRecord(ValueType.BYTES, null, new byte[0], null);

  private record Input(WasmRecord record, long time) {}

  /** A record, or a timer with a record of its key alone, as one call has it. */
  private record Event(Input input, Timer timer, long watermark, Plan.Item item) {}

  private static final class Key extends Plan.Run {
    int timers;
    long watermark = Long.MIN_VALUE;
    boolean changed;

    /** Whether the rest of its events must be run again. */
    boolean stale;

    Key(WasmKey key, Cell cell) {
      super(key, cell.state());
      timers = cell.count();
    }
  }

  /** Whether the input has ended, so that no timer is set any more. */
  boolean draining;

  private final BatchingOperator operator;
  private final Guest guest;
  private final Store<VoidNamespace> store;
  private final Timers timers;
  private final int maxTimers;
  private final Deque<Input> records = new ArrayDeque<>();
  private final Plan<Key> plan = new Plan<>();
  private final Map<WasmKey, Key> keys = new HashMap<>();
  private final List<Event> events = new ArrayList<>();
  private final Call call = new Call();

  /** How often each key's timers have set one that is no later, since its last record. */
  private final Map<WasmKey, Integer> setbacks = new HashMap<>();

  /** The most events in the next call. It shrinks while guesses fail. */
  private int most = Batch.MOST;

  // A new timer up to these times is due at once. A later one is Flink's to fire.
  private long eventHorizon;
  private long processingHorizon;

  Processor(BatchingOperator operator, Guest guest, Store<VoidNamespace> store, Timers timers) {
    this.operator = operator;
    this.guest = guest;
    this.store = store;
    this.timers = timers;
    maxTimers = guest.function.module.limits.maxTimers();
  }

  void add(WasmRecord record, long time) {
    records.add(new Input(record, time));
  }

  /** Runs until no timer is due and no record waits. */
  void run(long eventHorizon, long processingHorizon) throws Exception {
    this.eventHorizon = eventHorizon;
    this.processingHorizon = processingHorizon;
    while (!timers.due.isEmpty() || !records.isEmpty()) {
      plan();
      call.clear();
      call.add(Abi.CLOCK, Call.PASSIVE, NOTHING, timers.service.currentProcessingTime());
      Plan.Item[] items = plan.write(call);
      Guest.Outcome outcome = guest.call(Abi.APPLY, call, plan.records);
      Reply reply = outcome.reply();
      while (reply != null && reply.next()) {
        Plan.Item item = items[reply.input()];
        item.answer = item.answer < 0 ? reply.position() : item.answer;
      }
      commit(outcome);
    }
    setbacks.clear();
  }

  private void plan() throws Exception {
    plan.clear();
    keys.clear();
    events.clear();
    int budget = Math.min(most, guest.budget());
    for (var due = timers.due.entrySet().iterator(); due.hasNext() && !plan.isFull(budget); ) {
      var next = due.next();
      Timer timer = next.getKey();
      var subject = new WasmRecord(ValueType.BYTES, timer.key(), null, null);
      plan(
          new Input(subject, timer.isEventTime() ? timer.time() : Abi.NO_TIME),
          timer,
          next.getValue());
    }
    while (!records.isEmpty() && !plan.isFull(budget)) {
      plan(records.poll(), null, timers.service.currentWatermark());
    }
  }

  private void plan(Input input, Timer timer, long watermark) throws Exception {
    Key key = keys.get(input.record.key);
    if (key == null) {
      key =
          plan.open(new Key(input.record.key, store.get(input.record.key, VoidNamespace.INSTANCE)));
      keys.put(key.key, key);
    }
    if (key.first == null || watermark > key.watermark) {
      key.watermark = watermark;
      plan.add(key, Abi.WATERMARK, NOTHING, watermark);
    }
    Plan.Item item =
        timer == null
            ? plan.add(key, Abi.RECORD, input.record, input.time)
            : plan.add(
                key,
                Abi.TIMER,
                new WasmRecord(ValueType.BYTES, null, timer.name().bytes, null),
                timer.time());
    plan.records++;
    events.add(new Event(input, timer, key.watermark, item));
  }

  private void commit(Guest.Outcome outcome) throws Exception {
    List<Input> again = new ArrayList<>();
    int done = 0;
    for (Event event : events) {
      Key key = (Key) event.item.run;
      Reply reply = outcome.reply();
      int first = firstAnswer(event, reply) ? reply.tag() : -1;
      key.stale |= outcome.isRetry() || first == Abi.DEFER;
      if (!key.stale) {
        apply(event, key, reply, first == Abi.ERROR ? reply.fault() : outcome.blamed());
        done++;
      } else if (event.timer == null) {
        again.add(event.input);
      }
    }
    for (int at = again.size() - 1; at >= 0; at--) {
      records.addFirst(again.get(at));
    }
    for (Key key : plan.runs) {
      if (key.changed && key.state == null && key.timers == 0) {
        store.remove(key.key, VoidNamespace.INSTANCE);
      } else if (key.changed) {
        store.put(key.key, VoidNamespace.INSTANCE, new Cell(key.state, key.timers));
      }
    }
    if (!outcome.isRetry()) {
      most = Math.min(2 * (done == events.size() ? most : done), Batch.MOST);
    }
  }

  /** Moves the reply to an event's first answer, if it has one. */
  private static boolean firstAnswer(Event event, Reply reply) {
    if (event.item.answer < 0) {
      return false;
    }
    reply.seek(event.item.answer);
    return reply.next();
  }

  /** Gives one event its effect, or fails it if it has a fault. */
  private void apply(Event event, Key key, Reply reply, Fault guests) throws Exception {
    Input input = event.input;
    if (event.timer != null) {
      operator.setCurrentKey(key.key);
      timers.remove(event.timer);
      key.timers--;
      key.changed = true;
    } else if (!setbacks.isEmpty()) {
      setbacks.remove(key.key);
    }
    Fault fault = guests == null ? checkTimers(event, key, reply) : guests;
    if (fault != null) {
      // After a fault that the host found, the guest went on from a state that does not count.
      key.stale |= guests == null;
      String where = event.timer == null ? "" : "on the timer for " + event.timer.time() + ": ";
      operator.outputs.fail(
          input.record, input.time, new Fault(where + fault.message(), fault.backtrace()));
      return;
    }
    for (boolean more = firstAnswer(event, reply); more; more = reply.nextFor(event.item.input)) {
      switch (reply.tag()) {
        case Abi.STATE -> {
          key.state = reply.value();
          key.changed = true;
        }
        case Abi.TIMER -> set(Timer.of(key.key, reply), key, event.watermark);
        case Abi.CANCEL -> cancel(Timer.of(key.key, reply), key);
        default -> operator.outputs.emit(reply, input.record, input.time);
      }
    }
  }

  private boolean isDue(Timer timer) {
    return timer.time() <= (timer.isEventTime() ? eventHorizon : processingHorizon);
  }

  private void set(Timer timer, Key key, long watermark) throws Exception {
    operator.setCurrentKey(key.key);
    if (draining || timers.has(timer)) {
      return;
    }
    key.timers++;
    key.changed = true;
    if (isDue(timer)) {
      timers.addDue(timer, timer.isEventTime() ? Math.max(watermark, timer.time()) : watermark);
      key.stale = true;
    } else {
      timers.schedule(timer);
    }
  }

  private void cancel(Timer timer, Key key) throws Exception {
    operator.setCurrentKey(key.key);
    if (timers.has(timer)) {
      key.timers--;
      key.changed = true;
      key.stale |= timers.remove(timer);
    }
  }

  /** The fault of an event that would pass {@code max_timers}, or null. */
  private Fault checkTimers(Event event, Key key, Reply reply) throws Exception {
    Map<Timer, Boolean> wanted = null;
    boolean setsBack = false;
    for (boolean more = firstAnswer(event, reply); more; more = reply.nextFor(event.item.input)) {
      if (!draining && (reply.tag() == Abi.TIMER || reply.tag() == Abi.CANCEL)) {
        Timer timer = Timer.of(key.key, reply);
        wanted = wanted == null ? new HashMap<>() : wanted;
        wanted.put(timer, reply.tag() == Abi.TIMER);
        setsBack |= reply.tag() == Abi.TIMER && isSetback(event.timer, timer);
      }
    }
    String limit = "the `max_timers` limit of ";
    if (setsBack && setbacks.merge(key.key, 1, Integer::sum) > maxTimers) {
      return new Fault("its timers keep each other due, past " + limit + maxTimers);
    } else if (wanted == null || wanted.size() <= maxTimers - key.timers) {
      return null;
    }
    operator.setCurrentKey(key.key);
    long count = key.timers;
    for (var entry : wanted.entrySet()) {
      count += (entry.getValue() ? 1 : 0) - (timers.has(entry.getKey()) ? 1 : 0);
    }
    return count > Math.max(maxTimers, key.timers)
        ? new Fault("the key would pass " + limit + maxTimers)
        : null;
  }

  /** A timer that sets one which is no later is due again at once, and could keep all input out. */
  private boolean isSetback(Timer fired, Timer set) {
    return fired != null
        && (fired.isEventTime() == set.isEventTime() ? set.time() <= fired.time() : isDue(set));
  }
}
