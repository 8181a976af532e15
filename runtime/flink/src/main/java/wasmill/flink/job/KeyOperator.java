package wasmill.flink.job;

import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import wasmill.flink.WasmException;
import wasmill.flink.WasmKey;
import wasmill.flink.WasmRecord;

/** Gives records the key that {@code key_by} names: a field, several, or a constant. */
final class KeyOperator extends StepOperator<WasmRecord> {
  private static final long serialVersionUID = 1L;

  KeyOperator(Plan.Node node) {
    super(node);
  }

  @Override
  public void processElement(StreamRecord<WasmRecord> element) {
    WasmRecord record = element.getValue();
    byte[] key;
    try {
      key = extractor.find(record, Host.NO_TIME);
    } catch (WasmException e) {
      fail(element, record, e.getMessage());
      return;
    }
    output.collect(element.copy(record.withKey(WasmKey.of(key))));
  }
}
