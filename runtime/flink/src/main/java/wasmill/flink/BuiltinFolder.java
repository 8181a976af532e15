package wasmill.flink;

/** Folds with one of the built-in functions of {@code wasmill submit}. */
record BuiltinFolder(Internals.Fold builtin, Outputs outputs) implements Folder {
  @Override
  public int budget() {
    return Batch.MOST;
  }

  @Override
  public Failure fold(Plan<?> plan, boolean scan) {
    for (Plan.Item item : plan.items) {
      byte[] before = item.run.state;
      try {
        item.after =
            item.tag == Abi.MERGE
                ? builtin.merge(before, item.record.value)
                : builtin.add(before, item.record);
      } catch (IllegalArgumentException e) {
        return new Failure(item.slot, new Fault(e.getMessage()));
      }
      item.run.state = item.after;
    }
    return null;
  }

  @Override
  public void emit(WasmKey key, byte[] accumulator, byte[] attributes, long time) {
    WasmRecord result = builtin.result(accumulator);
    outputs.emit(new WasmRecord(result.type, key, result.value, attributes), time);
  }
}
