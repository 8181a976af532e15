package wasmill.flink;

import java.util.List;
import org.apache.flink.metrics.Counter;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.Output;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.OutputTag;

/** Where an operator's results, failed records and late records go. */
final class Outputs {
  final Reporter reporter;
  private final Output<StreamRecord<WasmRecord>> output;
  private final StreamRecord<WasmRecord> element = new StreamRecord<>(null);
  private final ValueType[] types;
  private final List<OutputTag<WasmRecord>> named;
  private final boolean keepsPositions;
  private final boolean errorsAreRead;
  private final boolean lateIsRead;
  private final Counter failed;
  private final Counter dropped;

  // The last input's attributes, and those of them that its outputs take.
  private byte[] offered;
  private byte[] inherited;

  Outputs(
      AbstractStreamOperator<WasmRecord> operator,
      Output<StreamRecord<WasmRecord>> output,
      Reporter reporter,
      boolean keepsPositions) {
    this.output = output;
    this.reporter = reporter;
    this.keepsPositions = keepsPositions;
    WasmFunction function = reporter.function();
    if (function == null) {
      types = new ValueType[0];
      named = List.of();
    } else {
      types = function.signature.outputs().toArray(ValueType[]::new);
      named = function.signature.outputNames().stream().map(function::output).toList();
    }
    errorsAreRead = isRead(operator, Wasm.ERRORS);
    lateIsRead = isRead(operator, Wasm.LATE);
    failed = operator.getMetricGroup().counter("numRecordsFailed");
    dropped = operator.getMetricGroup().counter("numLateRecordsDropped");
  }

  /** Flink gives an operator a serializer for just those side outputs that have a consumer. */
  static boolean isRead(AbstractStreamOperator<?> operator, OutputTag<?> tag) {
    ClassLoader loader = operator.getUserCodeClassloader();
    return operator.getOperatorConfig().getTypeSerializerSideOut(tag, loader) != null;
  }

  void emit(WasmRecord record, long time) {
    output.collect(wrap(record, time));
  }

  /** Emits the record at the reply's cursor, with what it inherits from its input. */
  void emit(Reply reply, WasmRecord input, long inputTime) {
    WasmKey key = reply.has(Abi.KEY | Abi.CLEAR_KEY) ? reply.key() : input.key;
    long time = reply.has(Abi.TIME | Abi.CLEAR_TIME) ? reply.time() : inputTime;
    if (input.attributes != offered) {
      offered = input.attributes;
      inherited = Attributes.inherited(offered, keepsPositions);
    }
    byte[] attributes =
        reply.has(Abi.ATTRS) ? Attributes.plusHeadersOf(inherited, reply.attributes()) : inherited;
    var record = new WasmRecord(types[reply.tag()], key, reply.value(), attributes);
    if (reply.tag() == Abi.RECORD) {
      emit(record, time);
    } else {
      output.collect(named.get(reply.tag() - 1), wrap(record, time));
    }
  }

  /** Sends a record to {@link Wasm#ERRORS}. If nothing reads that, the job fails. */
  void fail(WasmRecord record, long time, Fault fault) {
    failed.inc();
    WasmRecord error = reporter.report(record, time, fault);
    if (!errorsAreRead) {
      throw Reporter.failure(error);
    }
    output.collect(Wasm.ERRORS, wrap(error, time));
  }

  void late(WasmRecord record, long time) {
    if (lateIsRead) {
      output.collect(Wasm.LATE, wrap(record, time));
    } else {
      dropped.inc();
    }
  }

  private StreamRecord<WasmRecord> wrap(WasmRecord record, long time) {
    if (time == Abi.NO_TIME) {
      element.eraseTimestamp();
      return element.replace(record);
    }
    return element.replace(record, time);
  }
}
