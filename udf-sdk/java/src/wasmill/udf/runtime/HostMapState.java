package wasmill.udf.runtime;

import java.util.AbstractMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiFunction;
import wasmill.udf.MapState;
import wasmill.udf.codec.Buffer;

/** A named map. */
@SuppressWarnings("unchecked") // The build has chosen the codecs by K and V.
record HostMapState<K, V>(StateChannel channel) implements MapState<K, V> {
  // Where a scan begins
  private static final int AT_START = 0;
  private static final int AT_KEY = 1;
  private static final int AFTER_KEY = 2;

  @Override
  public V get(K key) {
    putKey(key, channel.begin(StateChannel.GET));
    return (V) channel.sendForValue();
  }

  @Override
  public boolean contains(K key) {
    putKey(key, channel.begin(StateChannel.GET));
    return channel.send() > 0;
  }

  @Override
  public void put(K key, V value) {
    Buffer body = channel.begin(StateChannel.PUT);
    int keyLength = body.beginSized();
    putKey(key, body);
    body.endSized(keyLength);
    channel.putValue(value);
    channel.send();
  }

  @Override
  public boolean remove(K key) {
    putKey(key, channel.begin(StateChannel.REMOVE));
    return channel.send() > 0;
  }

  @Override
  public long size() {
    return channel.count();
  }

  @Override
  public Iterable<Map.Entry<K, V>> entries() {
    return () -> new Scan<>(AT_START, null, this::entry);
  }

  @Override
  public Iterable<Map.Entry<K, V>> entriesFrom(K first) {
    return () -> new Scan<>(AT_KEY, first, this::entry);
  }

  @Override
  public Iterable<K> keys() {
    return () -> new Scan<>(AT_START, null, (key, value) -> key);
  }

  @Override
  public Iterable<V> values() {
    return () -> new Scan<>(AT_START, null, (key, value) -> value);
  }

  @Override
  public void clear() {
    channel.clear();
  }

  @Override
  public MapState<K, V> other() {
    return new HostMapState<>(channel.other());
  }

  private void putKey(K key, Buffer body) {
    channel.keyCodec.encode(Objects.requireNonNull(key, "the map's key is null"), body);
  }

  private Map.Entry<K, V> entry(K key, V value) {
    return new AbstractMap.SimpleEntry<>(key, value) {
      @Override
      public V setValue(V value) {
        put(key, value);
        return super.setValue(value);
      }
    };
  }

  private final class Scan<T> extends PageIterator<T> {
    private final BiFunction<K, V, T> item;
    private int start;
    private K key;

    Scan(int start, K key, BiFunction<K, V, T> item) {
      this.start = start;
      this.key = key;
      this.item = item;
    }

    @Override
    byte[] fetch(int most) {
      Buffer body = channel.begin(StateChannel.SCAN);
      body.putInt(most);
      body.putByte(start);
      if (start != AT_START) {
        putKey(key, body);
      }
      return channel.sendForPage();
    }

    @Override
    T read() {
      start = AFTER_KEY;
      key = (K) field(channel.keyCodec);
      return item.apply(key, (V) field(channel.valueCodec));
    }

    @Override
    public void remove() {
      if (start != AFTER_KEY) {
        throw new IllegalStateException("remove comes after next");
      }
      HostMapState.this.remove(key);
    }
  }
}
