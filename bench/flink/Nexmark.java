import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.ScalarFunction;

/** The queries in {@code nexmark/}, over the files of one folder. */
public final class Nexmark {
  private final TableEnvironment tables;

  /** Adds the tuning of Nexmark's guide to {@code config}. */
  Nexmark(Path folder, Configuration config) throws IOException {
    config.setString("table.local-time-zone", "UTC");
    config.setString("table.exec.mini-batch.enabled", "true");
    config.setString("table.exec.mini-batch.allow-latency", "2s");
    config.setString("table.exec.mini-batch.size", "50000");
    config.setString("table.optimizer.distinct-agg.split.enabled", "true");
    tables = StreamTableEnvironment.create(Local.environment(config));
    tables.getConfig().addConfiguration(config);
    tables.createTemporarySystemFunction("count_char", CountChar.class);
    String path = folder.toAbsolutePath().toString().replace("'", "''");
    for (String statement : sql("tables").replace("${NEXMARK}", path).split(";\n")) {
      tables.executeSql(statement);
    }
  }

  /** A query by its name, such as {@code q5}. */
  Table query(String name) throws IOException {
    return tables.sqlQuery(sql(name));
  }

  private static String sql(String name) throws IOException {
    try (InputStream file = Nexmark.class.getResourceAsStream("nexmark/" + name + ".sql")) {
      return new String(file.readAllBytes(), StandardCharsets.UTF_8);
    }
  }

  /** How often an ASCII character is in a text. It works on the bytes, so nothing is decoded. */
  public static final class CountChar extends ScalarFunction {
    private static final long serialVersionUID = 1L;

    public long eval(
        @DataTypeHint("STRING") StringData text, @DataTypeHint("STRING") StringData character) {
      if (text == null) {
        return 0;
      }
      byte wanted = character.toBytes()[0];
      long count = 0;
      for (byte each : text.toBytes()) {
        count += each == wanted ? 1 : 0;
      }
      return count;
    }
  }
}
