package wasmill.flink;

/** The arithmetic of a reduce or an aggregate. */
interface Folder {
  /**
   * Why a plan has no effect.
   *
   * @param record the number of its first record that failed
   * @param fault why it did, or null if the same records should be offered again
   */
  record Failure(int record, Fault fault) {}

  /** The most records that the next plan may have. */
  int budget();

  /**
   * Leaves each run's accumulator in it and in its last item, and with {@code scan} in every item.
   * Returns null if all went well.
   */
  Failure fold(Plan<?> plan, boolean scan);

  /** Emits the result of an accumulator, now or by the next {@link #settle}. */
  void emit(WasmKey key, byte[] accumulator, byte[] attributes, long time);

  default void settle() {}
}
