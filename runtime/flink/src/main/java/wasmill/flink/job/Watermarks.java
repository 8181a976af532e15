package wasmill.flink.job;

import java.time.Duration;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import wasmill.flink.WasmException;
import wasmill.flink.WasmRecord;

/**
 * Moves the watermark after every record, as the engine does, so that which records are late does
 * not depend on the speed of the machine.
 */
class Watermarks<T> implements WatermarkGenerator<T> {
  private final long lag;
  private long largest = Host.NO_TIME;

  private Watermarks(long outOfOrder) {
    lag = outOfOrder + 1;
  }

  /** For records that have their timestamps. */
  static WatermarkStrategy<WasmRecord> ofTimestamps(Plan.Watermarks terms) {
    Long outOfOrder = terms.outOfOrder();
    if (outOfOrder == null) {
      return WatermarkStrategy.noWatermarks();
    }
    return withIdleness(context -> new Watermarks<>(outOfOrder), terms);
  }

  /** For each partition of a source. It reads the times that {@code node} will give the rows. */
  static WatermarkStrategy<Row> ofPartitions(Plan.Node node) {
    long outOfOrder = node.watermarks().outOfOrder();
    String spec = node.extractor();
    return withIdleness(context -> new OfRows(outOfOrder, spec), node.watermarks());
  }

  private static <T> WatermarkStrategy<T> withIdleness(
      WatermarkStrategy<T> strategy, Plan.Watermarks terms) {
    return terms.idle() == null ? strategy : strategy.withIdleness(Duration.ofMillis(terms.idle()));
  }

  @Override
  public void onEvent(T event, long time, WatermarkOutput output) {
    if (time > largest) {
      largest = time;
      output.emitWatermark(new Watermark(time - lag));
    } else {
      output.markActive();
    }
  }

  @Override
  public void onPeriodicEmit(WatermarkOutput output) {}

  private static final class OfRows extends Watermarks<Row> {
    private final Host extractor;

    OfRows(long outOfOrder, String spec) {
      super(outOfOrder);
      extractor = Host.extractor(spec);
    }

    @Override
    public void onEvent(Row row, long stamp, WatermarkOutput output) {
      long time = Host.NO_TIME;
      try {
        if (row.fault() == null) {
          time = Host.littleEndian(extractor.find(row.record(), stamp)).getLong();
        }
      } catch (WasmException e) {
        // The TimeOperator fails the record, and it moves no watermark.
      }
      super.onEvent(row, time, output);
    }
  }
}
