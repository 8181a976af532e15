package wasmill.flink.job;

import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import wasmill.flink.WasmException;
import wasmill.flink.WasmRecord;

/** Gives records the timestamp that {@code event_time} names. {@link Watermarks} does the rest. */
final class TimeOperator extends StepOperator<WasmRecord> {
  private static final long serialVersionUID = 1L;

  TimeOperator(Plan.Node node) {
    super(node);
  }

  @Override
  public void processElement(StreamRecord<WasmRecord> element) {
    WasmRecord record = element.getValue();
    long time;
    try {
      time = Host.littleEndian(extractor.find(record, element.getTimestamp())).getLong();
    } catch (WasmException e) {
      fail(element, record, e.getMessage());
      return;
    }
    output.collect(new StreamRecord<>(record, time));
  }
}
