package wasmill.flink;

/**
 * What Flink keeps for one key, or for one key in one window.
 *
 * @param state the function's state or accumulator, or null
 * @param count the firings of a time window, the records of a count window, or the timers of a key
 */
record Cell(byte[] state, int count) {
  static final Cell EMPTY = new Cell(null, 0);
}
