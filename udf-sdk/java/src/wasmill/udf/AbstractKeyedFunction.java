package wasmill.udf;

/**
 * What {@link KeyedProcessFunction} and {@link KeyedCoProcessFunction} share. {@code K} is {@code
 * String}, {@code Long}, {@code Integer} or {@code byte[]}.
 */
public abstract class AbstractKeyedFunction<K, O> extends RichFunction {
  AbstractKeyedFunction() {}

  /** Runs when a timer of the current key is due. */
  public void onTimer(long timestamp, OnTimerContext ctx, Collector<O> out) throws Exception {}

  /** The record at hand, its key's timers, and the side outputs. */
  public class Context {
    /** The timestamp of the record or the event-time timer in epoch milliseconds, or null. */
    public Long timestamp() {
      return getRuntimeContext().currentRecord().timestamp();
    }

    @SuppressWarnings("unchecked") // The build has chosen the key's codec by K.
    public K getCurrentKey() {
      return (K) keyed().currentKey();
    }

    public TimerService timerService() {
      return keyed().timerService();
    }

    /** Emits a record to a side output. */
    public <X> void output(OutputTag<X> tag, X value) {
      getRuntimeContext().getOutput(tag).collect(value);
    }
  }

  /** The context of a timer that is due. */
  public class OnTimerContext extends Context {
    public TimeDomain timeDomain() {
      return keyed().timerDomain();
    }

    /** The tag that the timer was registered with, which is empty by default. */
    public String tag() {
      return keyed().timerTag();
    }
  }

  private KeyedRuntimeContext keyed() {
    return (KeyedRuntimeContext) getRuntimeContext();
  }
}
