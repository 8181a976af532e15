package wasmill.udf;

import java.util.List;
import java.util.Map;

/** Common types, under the names that Flink has for them. */
public final class Types {
  public static final TypeInformation<String> STRING = TypeInformation.of(String.class);
  public static final TypeInformation<Boolean> BOOLEAN = TypeInformation.of(Boolean.class);
  public static final TypeInformation<Integer> INT = TypeInformation.of(Integer.class);
  public static final TypeInformation<Long> LONG = TypeInformation.of(Long.class);
  public static final TypeInformation<Double> DOUBLE = TypeInformation.of(Double.class);

  private Types() {}

  public static <T> TypeInformation<T> POJO(Class<T> type) {
    return TypeInformation.of(type);
  }

  public static <T> TypeInformation<List<T>> LIST(TypeInformation<T> item) {
    return new TypeInformation<>(List.class, item);
  }

  public static <K, V> TypeInformation<Map<K, V>> MAP(
      TypeInformation<K> key, TypeInformation<V> value) {
    return new TypeInformation<>(Map.class, key, value);
  }
}
