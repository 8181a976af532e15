package wasmill.udf;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** A collector for unit tests, which keeps what it is given. */
public final class ListCollector<T> implements Collector<T> {
  private final List<Metadata> metadata = new ArrayList<>();
  private final List<T> values = new ArrayList<>();

  @Override
  public void collect(Metadata metadata, T value) {
    this.metadata.add(metadata);
    values.add(value);
  }

  public List<T> values() {
    return values;
  }

  public List<Metadata> metadata() {
    return metadata;
  }

  /** Each record's own key, or null where it has set none. */
  public List<String> keys() {
    return metadata.stream()
        .map(Metadata::getKey)
        .map(key -> key == null ? null : new String(key, StandardCharsets.UTF_8))
        .toList();
  }
}
