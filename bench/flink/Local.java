import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Flink in this JVM at parallelism 2, so that no shuffle crosses a socket. */
final class Local {
  private static final String LOOPBACK = "127.0.0.1";

  private Local() {}

  static StreamExecutionEnvironment environment() {
    return environment(new Configuration().set(StateBackendOptions.STATE_BACKEND, "hashmap"));
  }

  /** With the state backend that {@code config} sets. */
  static StreamExecutionEnvironment environment(Configuration config) {
    config.set(PipelineOptions.OBJECT_REUSE, true);
    // A type that would fall back to Kryo fails the job.
    config.set(PipelineOptions.GENERIC_TYPES, false);
    config.set(JobManagerOptions.BIND_HOST, LOOPBACK);
    config.set(TaskManagerOptions.BIND_HOST, LOOPBACK);
    config.set(RestOptions.BIND_ADDRESS, LOOPBACK);
    config.set(RestOptions.ADDRESS, LOOPBACK);
    return StreamExecutionEnvironment.createLocalEnvironment(2, config);
  }

  /** The lines of a folder, which has a file for each subtask. */
  static DataStream<String> files(
      StreamExecutionEnvironment env, String folder, WatermarkStrategy<String> time) {
    FileSource<String> source =
        FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(folder)).build();
    return env.fromSource(source, time, "lines");
  }

  /** The lines from a port, with Wasmill's default buffer timeout. */
  static DataStream<String> socket(StreamExecutionEnvironment env, int port) {
    return env.setBufferTimeout(10).socketTextStream(LOOPBACK, port);
  }
}
