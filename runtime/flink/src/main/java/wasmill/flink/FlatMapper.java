package wasmill.flink;

import java.util.function.Function;

/** Stateless calls: those of a {@code flat_map}, and the results of an {@code aggregate}. */
final class FlatMapper {
  /** What becomes of a record's outputs. */
  interface Use {
    /** Takes all answers to this input. If it has any, the reply is at the first. */
    void take(Reply reply, boolean any, int input, WasmRecord record, long time);
  }

  private final Guest guest;
  private final int op;
  private final Outputs outputs;
  private final Function<WasmRecord, String> flawOf;
  private final Use use;
  private final Call call = new Call();

  FlatMapper(Guest guest, int op, Outputs outputs, Function<WasmRecord, String> flawOf, Use use) {
    this.guest = guest;
    this.op = op;
    this.outputs = outputs;
    this.flawOf = flawOf;
    this.use = use;
  }

  /** The outputs are the step's own. */
  static Use emitting(Outputs outputs) {
    return (reply, any, input, record, time) -> {
      for (boolean more = any; more; more = reply.nextFor(input)) {
        outputs.emit(reply, record, time);
      }
    };
  }

  int budget() {
    return guest.budget();
  }

  void run(Batch batch) {
    for (int from = 0; from < batch.size; ) {
      String flaw = flawOf.apply(batch.records[from]);
      if (flaw == null) {
        from += call(batch, from);
      } else {
        outputs.fail(batch.records[from], batch.times[from], new Fault(flaw));
        from++;
      }
    }
  }

  /** Returns how many records it has dealt with. */
  private int call(Batch batch, int from) {
    call.clear();
    int end = Math.min(batch.size, from + guest.budget());
    for (int at = from; at < end && flawOf.apply(batch.records[at]) == null; at++) {
      call.add(Abi.RECORD, at - from, batch.records[at], batch.times[at]);
    }
    Guest.Outcome outcome = guest.call(op, call, call.frames);
    if (outcome.isRetry()) {
      return 0;
    }
    Reply reply = outcome.reply();
    for (int input = 0; input < call.frames; input++) {
      WasmRecord record = batch.records[from + input];
      long time = batch.times[from + input];
      boolean any = reply != null && reply.nextFor(input);
      if (reply == null || (any && reply.tag() == Abi.ERROR)) {
        outputs.fail(record, time, reply == null ? outcome.blamed() : reply.fault());
      } else {
        use.take(reply, any, input, record, time);
      }
    }
    return call.frames;
  }
}
