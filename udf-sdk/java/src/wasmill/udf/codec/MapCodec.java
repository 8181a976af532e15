package wasmill.udf.codec;

import java.util.Map;
import java.util.function.Supplier;

/** A map as a JSON object. Its keys are strings, or numbers or enums that are written as such. */
final class MapCodec implements JsonCodec {
  /** Null for strings. */
  private final JsonCodec keyCodec;

  private final JsonCodec valueCodec;
  private final Supplier<Map<Object, Object>> factory;
  private final JsonReader keyReader = new JsonReader();

  MapCodec(JsonCodec keyCodec, JsonCodec valueCodec, Supplier<Map<Object, Object>> factory) {
    this.keyCodec = keyCodec;
    this.valueCodec = valueCodec;
    this.factory = factory;
  }

  @Override
  public Object read(JsonReader in) {
    Map<Object, Object> map = factory.get();
    in.begin(JsonReader.Token.OBJECT);
    for (String name = in.nextName(); name != null; name = in.nextName()) {
      map.put(keyCodec == null ? name : readKey(name, in), valueCodec.read(in));
    }
    return map;
  }

  private Object readKey(String name, JsonReader in) {
    // No enum constant begins like a number.
    boolean isNumber = !name.isEmpty() && "-0123456789".indexOf(name.charAt(0)) >= 0;
    byte[] json = Buffer.utf8(isNumber ? name : '"' + name + '"');
    try {
      return keyReader.readDocument(keyCodec, json, 0, json.length);
    } catch (DataException e) {
      throw in.error("this name is no key of the map: " + e.getMessage());
    }
  }

  @Override
  public void write(Object map, JsonWriter out) {
    out.begin('{');
    for (Map.Entry<?, ?> entry : ((Map<?, ?>) map).entrySet()) {
      Object key = entry.getKey();
      if (key == null || keyCodec == null && !(key instanceof String)) {
        throw out.error("cannot write a map with the key " + key);
      }
      out.member(
          key instanceof Enum<?> constant ? constant.name() : key.toString(),
          valueCodec,
          entry.getValue());
    }
    out.end('}');
  }
}
