import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.api.Table;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * Writes each query's final rows to {@code FOLDER/QUERY.flink} as JSON: {@code FOLDER QUERY...}.
 */
public final class NexmarkResults {
  private static final ObjectMapper JSON = new ObjectMapper();

  private NexmarkResults() {}

  public static void main(String[] args) throws Exception {
    Path folder = Path.of(args[0]);
    Nexmark nexmark = new Nexmark(folder, new Configuration());
    for (String query : List.of(args).subList(1, args.length)) {
      Files.write(folder.resolve(query + ".flink"), finalRows(nexmark.query(query)));
    }
  }

  /** What is left of a changelog once its retractions are applied. */
  private static List<String> finalRows(Table table) throws Exception {
    List<String> columns = table.getResolvedSchema().getColumnNames();
    Map<String, Integer> counts = new HashMap<>();
    // The iterator closes itself at its end.
    Iterable<Row> changes = table.execute()::collect;
    for (Row row : changes) {
      boolean adds = row.getKind() == RowKind.INSERT || row.getKind() == RowKind.UPDATE_AFTER;
      counts.merge(json(columns, row), adds ? 1 : -1, Integer::sum);
    }
    List<String> rows = new ArrayList<>();
    counts.forEach((row, count) -> rows.addAll(Collections.nCopies(count, row)));
    return rows;
  }

  private static String json(List<String> columns, Row row) throws Exception {
    Map<String, Object> members = new HashMap<>();
    for (String column : columns) {
      Object value = row.getField(column);
      if (value instanceof LocalDateTime time) {
        value = time.toInstant(ZoneOffset.UTC).toEpochMilli();
      }
      members.put(column, value);
    }
    return JSON.writeValueAsString(members);
  }
}
