package wasmill.flink.job;

import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.typeutils.TupleTypeInfo;
import wasmill.flink.WasmRecord;

/**
 * What a source has read, which may be no record. Flink's sources have no side output to send that
 * to. The class is public only for Flink's serializer of tuples.
 */
@SuppressWarnings("unchecked") // Tuple3 narrows the type of Tuple.copy().
public final class Row extends Tuple3<WasmRecord, String, Integer> {
  private static final long serialVersionUID = 1L;

  static final TypeInformation<Row> TYPE =
      new TupleTypeInfo<>(Row.class, WasmRecord.TYPE, Types.STRING, Types.INT);

  /** For Flink. */
  public Row() {}

  Row(WasmRecord record, String fault, int partition) {
    super(record, fault, partition);
  }

  WasmRecord record() {
    return f0;
  }

  /** Why it fails, or null. */
  String fault() {
    return f1;
  }

  /** Kafka's partition, or 0. */
  int partition() {
    return f2;
  }
}
