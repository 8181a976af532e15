package wasmill.udf;

/** The clocks, and the current key's timers. A timer is unique by its clock, time and tag. */
public interface TimerService {
  long currentProcessingTime();

  /** The watermark, which is {@code Long.MIN_VALUE} before the first. */
  long currentWatermark();

  /** Sets a timer with a tag of up to 256 bytes, which {@code onTimer} can read. */
  void registerTimer(TimeDomain domain, long time, String tag);

  void deleteTimer(TimeDomain domain, long time, String tag);

  default void registerEventTimeTimer(long time) {
    registerTimer(TimeDomain.EVENT_TIME, time, "");
  }

  default void registerProcessingTimeTimer(long time) {
    registerTimer(TimeDomain.PROCESSING_TIME, time, "");
  }

  default void deleteEventTimeTimer(long time) {
    deleteTimer(TimeDomain.EVENT_TIME, time, "");
  }

  default void deleteProcessingTimeTimer(long time) {
    deleteTimer(TimeDomain.PROCESSING_TIME, time, "");
  }
}
