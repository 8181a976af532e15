import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableResult;

/**
 * Runs a query on a small folder to warm the JVM up, and prints the milliseconds that its job then
 * takes on the real one: {@code QUERY WARM_UP_FOLDER FOLDER STATE_BACKEND}.
 */
public final class NexmarkTime {
  private NexmarkTime() {}

  public static void main(String[] args) throws Exception {
    run(args[0], Path.of(args[1]), args[3]);
    System.out.println(run(args[0], Path.of(args[2]), args[3]));
  }

  /** The time is the JobManager's own, which leaves out planning and the cluster's start. */
  private static long run(String query, Path folder, String backend) throws Exception {
    Nexmark nexmark = new Nexmark(folder, config(folder, backend));
    TableResult result = nexmark.query(query).executeInsert(sink(query, folder));
    return result.getJobClient().orElseThrow().getJobExecutionResult().get().getNetRuntime();
  }

  private static Configuration config(Path folder, String backend) {
    Configuration config = new Configuration();
    config.setString("state.backend.type", backend);
    if (backend.equals("rocksdb")) {
      config.setString("taskmanager.memory.managed.size", "3g");
      config.setString("execution.checkpointing.incremental", "true");
    }
    config.setString("execution.checkpointing.interval", "180s");
    config.setString("execution.checkpointing.dir", folder.resolve("state").toUri().toString());
    config.setString("execution.checkpointing.checkpoints-after-tasks-finish.enabled", "false");
    // A restart would hide a failure inside the time, and a long collection is no failure.
    config.setString("restart-strategy.type", "none");
    config.setString("heartbeat.timeout", "10min");
    config.setString("pekko.ask.timeout", "10min");
    return config;
  }

  private static TableDescriptor sink(String query, Path folder) {
    if (!query.equals("q10")) {
      return TableDescriptor.forConnector("blackhole").build();
    }
    String out = folder.resolve("out").toUri().toString();
    return TableDescriptor.forConnector("filesystem").option("path", out).format("json").build();
  }
}
