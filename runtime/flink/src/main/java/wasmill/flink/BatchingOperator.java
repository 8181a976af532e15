package wasmill.flink;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.SimpleOperatorFactory;
import org.apache.flink.streaming.api.transformations.OneInputTransformation;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * Gathers records for a call. It gives them up before a barrier, before a watermark or idleness, at
 * the end of input and on a timer, so a batch is never part of a checkpoint and has one watermark.
 */
abstract class BatchingOperator extends AbstractStreamOperator<WasmRecord>
    implements OneInputStreamOperator<WasmRecord, WasmRecord> {
  private static final long serialVersionUID = 1L;

  /** How many milliseconds a record may wait for company. */
  static final long MAX_WAIT = 10;

  static final String NO_KEY = "the record has no key; give it one before this step";

  /** Null for a built-in reduce. */
  final WasmFunction function;

  private final boolean showInput;
  private final int maxRecord;
  private boolean keepsPositions = true;

  transient Outputs outputs;
  private transient Batch batch;
  private transient List<Guest> guests;
  private transient boolean timerIsSet;

  BatchingOperator(WasmFunction function, boolean showInput) {
    this.function = function;
    this.showInput = showInput;
    this.maxRecord = function == null ? 0 : function.module.limits.maxRecord();
  }

  /** The most records that the next call may have. */
  abstract int budget();

  /** Gives all of the records their effect. */
  abstract void run(Batch batch) throws Exception;

  /** Gives up whatever else is held back, such as the results of timers. */
  void settle() throws Exception {}

  /** Fires what waits for the end of input. It may be called twice. */
  void drain() throws Exception {}

  /** Fires the event-time timers that are due. */
  void advance(Watermark mark) throws Exception {
    if (timeServiceManager != null) {
      timeServiceManager.advanceWatermark(mark);
    }
  }

  /** Says whether a stream's records have positions, if such an operator gives them. */
  static void keepPositions(DataStream<WasmRecord> stream, boolean keeps) {
    if (stream.getTransformation() instanceof OneInputTransformation<?, ?> before
        && before.getOperatorFactory() instanceof SimpleOperatorFactory<?> factory
        && factory.getOperator() instanceof BatchingOperator operator) {
      operator.keepsPositions = keeps;
    }
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    var reporter = new Reporter(config.getOperatorName(), function, showInput);
    outputs = new Outputs(this, output, reporter, keepsPositions);
    batch = new Batch();
    guests = new ArrayList<>();
  }

  /** An instance of the function, which is closed with the operator. */
  final Guest openGuest() {
    int subtask = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
    Guest guest = new Guest(function, outputs.reporter.step() + "#" + subtask);
    guests.add(guest);
    return guest;
  }

  /** Why the function cannot be given this record, or null if it can. */
  final String flawOf(WasmRecord record) {
    return function == null ? null : function.flawOf(record, maxRecord);
  }

  /** Keyed operators set the key when they run a batch, once for all of that key's records. */
  @Override
  @SuppressWarnings("rawtypes") // Flink's own signature.
  public final void setKeyContextElement1(StreamRecord element) {}

  @Override
  public final void processElement(StreamRecord<WasmRecord> element) throws Exception {
    batch.add(element.getValue(), element.hasTimestamp() ? element.getTimestamp() : Abi.NO_TIME);
    if (batch.isFull(budget())) {
      flush();
    } else {
      flushSoon();
    }
  }

  final void flushSoon() {
    if (!timerIsSet) {
      timerIsSet = true;
      processingTimeService.registerTimer(
          processingTimeService.getCurrentProcessingTime() + MAX_WAIT,
          time -> {
            timerIsSet = false;
            flush();
          });
    }
  }

  private void flush() throws Exception {
    if (batch.size > 0) {
      run(batch);
      batch.clear();
    }
    settle();
  }

  @Override
  public final void processWatermark(Watermark mark) throws Exception {
    flush();
    advance(mark);
    settle();
    // What is emitted after the last watermark is late for every window downstream.
    if (mark.getTimestamp() == Long.MAX_VALUE) {
      drain();
      settle();
    }
    output.emitWatermark(mark);
  }

  @Override
  public final void processWatermarkStatus(WatermarkStatus status) throws Exception {
    flush();
    super.processWatermarkStatus(status);
  }

  @Override
  public final void prepareSnapshotPreBarrier(long checkpoint) throws Exception {
    flush();
  }

  @Override
  public final void finish() throws Exception {
    flush();
    drain();
    settle();
  }

  @Override
  public final void close() throws Exception {
    try {
      super.close();
    } finally {
      if (guests != null) {
        guests.forEach(Guest::close);
      }
    }
  }
}
