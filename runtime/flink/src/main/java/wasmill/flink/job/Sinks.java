package wasmill.flink.job;

import java.io.IOException;
import java.util.Map;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.checkpoint.WithMasterCheckpointHook;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.streaming.api.functions.sink.filesystem.OutputFileConfig;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.OnCheckpointRollingPolicy;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;
import wasmill.flink.Internals;
import wasmill.flink.WasmRecord;

/** The sinks of a job file. */
final class Sinks {
  private Sinks() {}

  /** Returns the operator that takes the records in, and that the sink itself is chained to. */
  static SingleOutputStreamOperator<?> add(
      DataStream<WasmRecord> input, Plan.Node node, boolean restores, Settings settings)
      throws IOException {
    Plan.Sink terms = node.sink();
    if (terms.topic() != null || terms.kind().equals("discard")) {
      Sink<WasmRecord> sink =
          terms.topic() == null ? new DiscardingSink<>() : KafkaTopicSink.of(node);
      return end(input.process(new PassOn(settings), WasmRecord.TYPE), sink, node);
    }
    var lines = new ToLine(settings, terms.format(), terms.envelope());
    return end(
        input.process(lines, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO),
        terms.folder() == null ? new Stdout() : files(node, restores),
        node);
  }

  private static <T> SingleOutputStreamOperator<T> end(
      SingleOutputStreamOperator<T> head, Sink<T> sink, Plan.Node node) {
    head.name(node.step()).uid(node.uid() + ":records").setParallelism(node.parallelism());
    head.sinkTo(sink).name(node.step()).uid(node.uid()).setParallelism(node.parallelism());
    return head;
  }

  private static Sink<byte[]> files(Plan.Node node, boolean restores) throws IOException {
    Plan.Sink terms = node.sink();
    var folder = new Path(terms.folder());
    FileSystem system = folder.getFileSystem();
    if (system.exists(folder)) {
      String exists = "step `%s`: %s exists".formatted(node.step(), terms.folder());
      if (!system.getFileStatus(folder).isDir()) {
        throw new JobException(exists + " as a file, and on Flink a sink's `path` is a folder");
      } else if (!terms.appends() && !restores && system.listStatus(folder).length > 0) {
        throw new JobException(exists + "\nhelp: remove it, or set `mode = \"append\"`");
      }
    }
    String ending = terms.format() == Plan.Format.JSONL ? ".jsonl" : ".txt";
    return FileSink.<byte[]>forRowFormat(folder, (line, file) -> file.write(line))
        .withBucketAssigner(new BasePathBucketAssigner<>())
        .withRollingPolicy(OnCheckpointRollingPolicy.build())
        .withOutputFileConfig(OutputFileConfig.builder().withPartSuffix(ending).build())
        .build();
  }

  /** Flink takes a job's checkpoint hooks from its functions, and every job has one of these. */
  private abstract static class Head<T> extends ProcessFunction<WasmRecord, T>
      implements WithMasterCheckpointHook<Map<String, Map<String, String>>> {
    private static final long serialVersionUID = 1L;

    private final Settings settings;

    Head(Settings settings) {
      this.settings = settings;
    }

    @Override
    public Settings createMasterTriggerRestoreHook() {
      return settings;
    }
  }

  private static final class PassOn extends Head<WasmRecord> {
    private static final long serialVersionUID = 1L;

    PassOn(Settings settings) {
      super(settings);
    }

    @Override
    public void processElement(WasmRecord record, Context context, Collector<WasmRecord> out) {
      out.collect(record);
    }
  }

  private static final class ToLine extends Head<byte[]> {
    private static final long serialVersionUID = 1L;

    private final Plan.Format format;
    private final boolean envelope;

    ToLine(Settings settings, Plan.Format format, boolean envelope) {
      super(settings);
      this.format = format;
      this.envelope = envelope;
    }

    @Override
    public void open(OpenContext context) {
      Internals.load();
    }

    @Override
    public void processElement(WasmRecord record, Context context, Collector<byte[]> out) {
      Long time = context.timestamp();
      out.collect(Host.line(format, envelope, record, time == null ? Host.NO_TIME : time));
    }
  }

  /** The TaskManager's standard output. Flink's own sink would recode the lines to its locale. */
  private static final class Stdout implements Sink<byte[]>, SinkWriter<byte[]> {
    private static final long serialVersionUID = 1L;

    @Override
    public SinkWriter<byte[]> createWriter(WriterInitContext context) {
      return this;
    }

    @Override
    public void write(byte[] line, Context context) {
      System.out.write(line, 0, line.length);
    }

    @Override
    public void flush(boolean endOfInput) {
      System.out.flush();
    }

    @Override
    public void close() {}
  }
}
