package wasmill.udf;

import java.util.Iterator;
import java.util.Map;

/**
 * A map, of which a record pays only for the entries that it touches. No key or value is null.
 *
 * <p>It iterates in key order, and an iteration sees changes to later keys. Its iterators can
 * {@code remove}, and its entries can {@code setValue}.
 */
public interface MapState<K, V> extends State {
  /** Returns the key's value, or null. */
  V get(K key);

  boolean contains(K key);

  void put(K key, V value);

  default void putAll(Map<K, V> entries) {
    entries.forEach(this::put);
  }

  /** Returns whether the key was there. */
  boolean remove(K key);

  long size();

  default boolean isEmpty() {
    return size() == 0;
  }

  Iterable<Map.Entry<K, V>> entries();

  /** The entries from that key on. */
  Iterable<Map.Entry<K, V>> entriesFrom(K first);

  Iterable<K> keys();

  Iterable<V> values();

  default Iterator<Map.Entry<K, V>> iterator() {
    return entries().iterator();
  }

  @Override
  MapState<K, V> other();
}
