package wasmill.flink.job;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkGeneratorSupplier;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.runtime.metrics.scope.ScopeFormat;
import org.apache.flink.util.clock.RelativeClock;
import wasmill.flink.Internals;
import wasmill.flink.WasmRecord;

/**
 * A watermark for each Kafka partition, behind a function that sets the timestamps. Flink has those
 * only inside a source. Partition p must come to subtask p % parallelism, with its positions.
 */
final class PartitionWatermarks implements WatermarkGenerator<WasmRecord> {
  private static final class Partition {
    long largest = Host.NO_TIME;
    long heard;
  }

  private final Map<Integer, Partition> partitions = new HashMap<>();
  private final long lag;
  private final long idle;

  /** It stands still under backpressure. */
  private final RelativeClock clock;

  private PartitionWatermarks(Plan.Watermarks terms, WatermarkGeneratorSupplier.Context context) {
    lag = terms.outOfOrder() + 1;
    idle = terms.idle() == null ? Long.MAX_VALUE : terms.idle();
    clock = context.getInputActivityClock();
  }

  /**
   * The first {@code known} partitions count from the start, and others from their first record.
   */
  static WatermarkStrategy<WasmRecord> of(Plan.Watermarks terms, int known, int parallelism) {
    return context -> {
      var watermarks = new PartitionWatermarks(terms, context);
      var place = context.getMetricGroup().getAllVariables();
      int subtask = Integer.parseInt(place.get(ScopeFormat.SCOPE_TASK_SUBTASK_INDEX));
      for (int number = subtask; number < known; number += parallelism) {
        watermarks.hear(number);
      }
      return watermarks;
    };
  }

  private Partition hear(int number) {
    Partition partition = partitions.computeIfAbsent(number, any -> new Partition());
    partition.heard = clock.relativeTimeMillis();
    return partition;
  }

  @Override
  public void onEvent(WasmRecord record, long time, WatermarkOutput output) {
    Partition partition = hear(Internals.partition(record));
    partition.largest = Math.max(partition.largest, time);
    output.markActive();
    advance(partition.heard, output);
  }

  @Override
  public void onPeriodicEmit(WatermarkOutput output) {
    advance(clock.relativeTimeMillis(), output);
  }

  private void advance(long now, WatermarkOutput output) {
    long least = Long.MAX_VALUE;
    long most = Host.NO_TIME;
    for (Partition partition : partitions.values()) {
      most = Math.max(most, partition.largest);
      least = now - partition.heard < idle ? Math.min(least, partition.largest) : least;
    }
    boolean allAreIdle = least == Long.MAX_VALUE;
    long time = allAreIdle ? most : least;
    if (time != Host.NO_TIME) {
      output.emitWatermark(new Watermark(time - lag));
    }
    if (allAreIdle) {
      output.markIdle();
    }
  }
}
