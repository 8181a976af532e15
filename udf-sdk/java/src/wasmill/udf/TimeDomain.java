package wasmill.udf;

/** The clock of a timer. */
public enum TimeDomain {
  EVENT_TIME,
  PROCESSING_TIME
}
