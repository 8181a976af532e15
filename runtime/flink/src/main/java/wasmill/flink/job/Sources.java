package wasmill.flink.job;

import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import wasmill.flink.WasmRecord;

/** A source, and behind it the operator that parts records from rows that fail. */
final class Sources {
  private Sources() {}

  /**
   * @param topic null unless it reads Kafka
   * @param time the step's own node that gives each partition its watermark, or null
   * @param deals whether a later step does, and so needs to know which subtask has which partition
   */
  static SingleOutputStreamOperator<WasmRecord> add(
      StreamExecutionEnvironment env,
      Plan.Node node,
      int maxRecord,
      KafkaTopicSource topic,
      Plan.Node time,
      boolean deals) {
    Plan.Source source = node.source();
    var lines = new Lines(node.step(), source.format(), node.type(), maxRecord);
    WatermarkStrategy<Row> watermarks =
        time == null ? WatermarkStrategy.noWatermarks() : Watermarks.ofPartitions(time);
    int partitions = topic == null ? 0 : topic.partitions();
    int splits = source.files() == null ? partitions : source.files().size();
    int busy = Math.max(1, Math.min(node.parallelism(), splits));
    // A reader with no partition would hold the watermark back for good.
    int readers = time == null ? node.parallelism() : busy;
    SingleOutputStreamOperator<Row> read;
    if (source.address() != null) {
      read = new SocketRows(source.address(), lines).addTo(env);
    } else if (source.files() != null) {
      read = env.fromSource(new Files(source.files(), lines), watermarks, "", Row.TYPE);
    } else {
      read = env.fromSource(topic, watermarks, "", Row.TYPE);
    }
    DataStream<Row> rows = read.name(node.step()).uid(node.uid()).setParallelism(readers);
    if (deals || readers < node.parallelism()) {
      rows = rows.partitionCustom((partition, all) -> partition % all, Row::partition);
    }
    return rows.transform("rows", WasmRecord.TYPE, new Intake(node, busy));
  }

  private static final class Intake extends StepOperator<Row> {
    private static final long serialVersionUID = 1L;

    /** How much time that it was held up for, or overslept, it may make good. */
    private static final long SLACK = TimeUnit.MILLISECONDS.toNanos(20);

    /** The nanoseconds between two rows of a subtask, for the step's {@code rate}. */
    private final long pause;

    private transient long due;

    /** Only {@code busy} subtasks have anything to read. */
    Intake(Plan.Node node, int busy) {
      super(node);
      Double rate = node.source().rate();
      pause = rate == null ? 0 : (long) Math.min(1e18, 1e9 * busy / rate);
    }

    @Override
    public void open() throws Exception {
      super.open();
      due = System.nanoTime();
    }

    @Override
    public void processElement(StreamRecord<Row> element) throws InterruptedException {
      if (pause > 0) {
        long wait = due - System.nanoTime();
        TimeUnit.NANOSECONDS.sleep(wait);
        due += pause + Math.max(0, -wait - SLACK);
      }
      Row row = element.getValue();
      if (row.fault() == null) {
        output.collect(element.replace(row.record()));
      } else {
        fail(element, row.record(), row.fault());
      }
    }
  }
}
