package wasmill.flink.job;

import org.apache.flink.metrics.Counter;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import wasmill.flink.Internals;
import wasmill.flink.Wasm;
import wasmill.flink.WasmRecord;

/** A part of a step that calls no function, and that a record can fail in. */
abstract class StepOperator<I> extends AbstractStreamOperator<WasmRecord>
    implements OneInputStreamOperator<I, WasmRecord> {
  private static final long serialVersionUID = 1L;

  private final String step;
  private final boolean showsInput;
  private final String spec;
  private transient boolean errorsAreRead;
  private transient Counter failed;

  /** Null if the node has none. */
  transient Host extractor;

  StepOperator(Plan.Node node) {
    step = node.step();
    showsInput = node.errorInput();
    spec = node.extractor();
  }

  @Override
  public void open() throws Exception {
    super.open();
    errorsAreRead = Internals.errorsAreRead(this);
    failed = getMetricGroup().counter("numRecordsFailed");
    extractor = spec == null ? null : Host.extractor(spec);
  }

  /** Sends a record to the step's errors. If nothing reads those, the job fails. */
  void fail(StreamRecord<I> element, WasmRecord record, String why) {
    failed.inc();
    Long time = element.getTimestamp() == Host.NO_TIME ? null : element.getTimestamp();
    WasmRecord error = Internals.error(step, why, record, time, showsInput);
    if (!errorsAreRead) {
      throw Internals.failure(error);
    }
    output.collect(Wasm.ERRORS, element.copy(null).replace(error));
  }
}
