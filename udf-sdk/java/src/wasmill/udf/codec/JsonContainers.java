package wasmill.udf.codec;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.Supplier;

/** The JSON codecs of types that hold other values. The generated code calls these methods. */
public final class JsonContainers {
  private JsonContainers() {}

  public static JsonCodec nullable(JsonCodec codec) {
    return new JsonCodec() {
      @Override
      public Object read(JsonReader in) {
        return in.takeNull() ? null : codec.read(in);
      }

      @Override
      public void write(Object value, JsonWriter out) {
        if (value == null) {
          out.literal(null);
        } else {
          codec.write(value, out);
        }
      }

      @Override
      public boolean isNullable() {
        return true;
      }
    };
  }

  public static JsonCodec optional(JsonCodec codec) {
    JsonCodec nullable = nullable(codec);
    return JsonCodec.of(
        in -> Optional.ofNullable(nullable.read(in)),
        (value, out) -> nullable.write(((Optional<?>) value).orElse(null), out));
  }

  public static JsonCodec list(JsonCodec item) {
    return collection(item, ArrayList::new);
  }

  public static JsonCodec linkedList(JsonCodec item) {
    return collection(item, LinkedList::new);
  }

  public static JsonCodec deque(JsonCodec item) {
    return collection(item, ArrayDeque::new);
  }

  public static JsonCodec set(JsonCodec item) {
    return collection(item, LinkedHashSet::new);
  }

  public static JsonCodec sortedSet(JsonCodec item) {
    return collection(item, TreeSet::new);
  }

  public static JsonCodec map(JsonCodec key, JsonCodec value) {
    return new MapCodec(key, value, LinkedHashMap::new);
  }

  public static JsonCodec sortedMap(JsonCodec key, JsonCodec value) {
    return new MapCodec(key, value, TreeMap::new);
  }

  /** An array of objects, which gets its class from {@code empty}. */
  public static JsonCodec array(JsonCodec item, Object[] empty) {
    return array(item, items -> items.toArray(empty), array -> Arrays.asList((Object[]) array));
  }

  public static JsonCodec intArray() {
    return array(
        JsonScalars.int32(),
        items -> items.stream().mapToInt(item -> (Integer) item).toArray(),
        array -> Arrays.stream((int[]) array).boxed().toList());
  }

  public static JsonCodec longArray() {
    return array(
        JsonScalars.int64(),
        items -> items.stream().mapToLong(item -> (Long) item).toArray(),
        array -> Arrays.stream((long[]) array).boxed().toList());
  }

  public static JsonCodec doubleArray() {
    return array(
        JsonScalars.float64(),
        items -> items.stream().mapToDouble(item -> (Double) item).toArray(),
        array -> Arrays.stream((double[]) array).boxed().toList());
  }

  private static JsonCodec array(
      JsonCodec item, Function<List<?>, Object> toArray, Function<Object, List<?>> toList) {
    JsonCodec list = list(item);
    return JsonCodec.of(
        in -> toArray.apply((List<?>) list.read(in)),
        (array, out) -> list.write(toList.apply(array), out));
  }

  private static JsonCodec collection(JsonCodec item, Supplier<Collection<Object>> factory) {
    return JsonCodec.of(
        in -> {
          Collection<Object> items = factory.get();
          for (in.begin(JsonReader.Token.ARRAY); in.nextItem(); ) {
            items.add(item.read(in));
          }
          return items;
        },
        (items, out) -> {
          out.begin('[');
          for (Object value : (Iterable<?>) items) {
            out.item(item, value);
          }
          out.end(']');
        });
  }
}
