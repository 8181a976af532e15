package wasmill.flink;

/** Folds with a guest. */
final class GuestFolder implements Folder {
  private final Guest guest;
  private final Outputs outputs;
  private final Call call = new Call();

  /** Turns an aggregate's accumulators into records. A reduce has none. */
  private final FlatMapper results;

  private final Batch finished;

  GuestFolder(Guest guest, Guest forResults, Outputs outputs) {
    this.guest = guest;
    this.outputs = outputs;
    var emit = FlatMapper.emitting(outputs);
    results =
        forResults == null
            ? null
            : new FlatMapper(forResults, Abi.RESULT, outputs, any -> null, emit);
    finished = forResults == null ? null : new Batch();
  }

  @Override
  public int budget() {
    return guest.budget();
  }

  @Override
  public Failure fold(Plan<?> plan, boolean scan) {
    // A record is copied for each of its windows, so this is checked before the copies exist.
    if (!plan.fits(guest.function.module.limits.memory())) {
      String why =
          "its copies for %d windows or keys pass the `memory` limit, or what a call holds";
      return new Failure(plan.records - 1, new Fault(why.formatted(plan.runs.size())));
    }
    call.clear();
    Plan.Item[] items = plan.write(call);
    Guest.Outcome outcome = guest.call(scan ? Abi.SCAN : Abi.APPLY, call, plan.records);
    Reply reply = outcome.reply();
    if (reply == null) {
      return new Failure(0, outcome.blamed());
    }
    Failure first = null;
    while (reply.next()) {
      Plan.Item item = items[reply.input()];
      if (reply.tag() == Abi.STATE) {
        item.run.state = item.after = reply.value();
      } else if (first == null || item.slot < first.record()) {
        first = new Failure(item.slot, reply.fault());
      }
    }
    return first;
  }

  @Override
  public void emit(WasmKey key, byte[] accumulator, byte[] attributes, long time) {
    var record = new WasmRecord(guest.function.signature.state(), key, accumulator, attributes);
    if (results == null) {
      outputs.emit(record, time);
      return;
    }
    finished.add(record, time);
    if (finished.isFull(results.budget())) {
      settle();
    }
  }

  @Override
  public void settle() {
    if (results != null) {
      results.run(finished);
      finished.clear();
    }
  }
}
