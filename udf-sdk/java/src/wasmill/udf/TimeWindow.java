package wasmill.udf;

/**
 * A window of time, in epoch milliseconds.
 *
 * @param start its first moment
 * @param end the first moment after it
 * @param firing how often it has fired for this key before
 */
public record TimeWindow(long start, long end, int firing) {}
