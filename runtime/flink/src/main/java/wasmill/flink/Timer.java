package wasmill.flink;

import java.util.Arrays;
import java.util.Comparator;

/**
 * A timer of a {@code process} function.
 *
 * @param name the value of its frame: the clock's byte, and the function's tag
 */
record Timer(WasmKey key, long time, WasmKey name) {
  /** The order in which due timers fire: those of event time first. */
  static final Comparator<Timer> ORDER =
      Comparator.comparing((Timer timer) -> !timer.isEventTime())
          .thenComparingLong(Timer::time)
          .thenComparing(Timer::key)
          .thenComparing(Timer::name);

  /** The timer that the frame at a reply's cursor sets or cancels. */
  static Timer of(WasmKey key, Reply reply) {
    return new Timer(key, reply.time(), new WasmKey(reply.value()));
  }

  boolean isEventTime() {
    return name.bytes[0] == 0;
  }

  /** What tells it from the key's other timers: its name, and then its time. */
  WasmKey id() {
    byte[] id = Arrays.copyOf(name.bytes, name.bytes.length + 8);
    Abi.putLong(id, name.bytes.length, time);
    return new WasmKey(id);
  }
}
