package wasmill.udf;

/** The runtime context behind the contexts of an {@link AbstractKeyedFunction}. */
public interface KeyedRuntimeContext extends RuntimeContext {
  Object currentKey();

  TimerService timerService();

  /** The clock of the timer at hand. */
  TimeDomain timerDomain();

  /** The tag of the timer at hand. */
  String timerTag();
}
