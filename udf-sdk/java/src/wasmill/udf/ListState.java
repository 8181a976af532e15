package wasmill.udf;

import java.util.List;

/** A list, of which a record pays only for the items that it touches. No item is null. */
public interface ListState<T> extends State {
  /** All items, which are fetched a page at a time. */
  default Iterable<T> get() {
    return range(0, Long.MAX_VALUE);
  }

  /** The items from one position up to, and without, another. Both may be past the end. */
  Iterable<T> range(long from, long to);

  long size();

  void add(T value);

  default void addAll(List<T> values) {
    for (T value : values) {
      add(value);
    }
  }

  /** Replaces all items. */
  default void update(List<T> values) {
    clear();
    addAll(values);
  }

  /** Keeps only the items that {@link #range} would give. */
  void trim(long from, long to);

  @Override
  ListState<T> other();
}
