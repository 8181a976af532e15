package wasmill.udf;

/** Describes a {@link MapState}. Its keys are strings, longs, integers or byte arrays. */
public final class MapStateDescriptor<K, V> extends Declaration {
  private final TypeInformation<K> keyType;

  public MapStateDescriptor(String name, Class<K> keyType, Class<V> valueType) {
    this(name, TypeInformation.of(keyType), TypeInformation.of(valueType));
  }

  public MapStateDescriptor(String name, TypeInformation<K> keyType, TypeInformation<V> valueType) {
    super(name, valueType);
    this.keyType = keyType;
  }

  public TypeInformation<K> getKeyType() {
    return keyType;
  }
}
