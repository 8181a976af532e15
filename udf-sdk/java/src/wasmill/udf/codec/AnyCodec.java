package wasmill.udf.codec;

import java.util.Collection;
import java.util.Map;

/** Any JSON, as maps, lists, strings, longs, doubles, booleans and null. */
public final class AnyCodec implements JsonCodec {
  private final JsonCodec list = JsonContainers.list(this);
  private final JsonCodec map = JsonContainers.map(null, this);

  private AnyCodec() {}

  public static JsonCodec create() {
    return new AnyCodec();
  }

  @Override
  public Object read(JsonReader in) {
    return switch (in.peek()) {
      case OBJECT -> map.read(in);
      case ARRAY -> list.read(in);
      case STRING -> in.readString();
      case NUMBER -> number(in.readNumber());
      case BOOLEAN -> in.readBoolean();
      case NULL -> {
        in.takeNull();
        yield null;
      }
    };
  }

  private static Object number(String text) {
    if (text.indexOf('.') >= 0 || text.indexOf('e') >= 0 || text.indexOf('E') >= 0) {
      return Double.valueOf(text);
    }
    try {
      return Long.valueOf(text);
    } catch (NumberFormatException tooLarge) {
      return Double.valueOf(text);
    }
  }

  @Override
  public void write(Object value, JsonWriter out) {
    if (value instanceof String text) {
      out.string(text);
    } else if (value instanceof Double || value instanceof Float) {
      JsonScalars.writeFloating(value, out);
    } else if (value == null || value instanceof Number || value instanceof Boolean) {
      out.literal(value);
    } else if (value instanceof Map) {
      map.write(value, out);
    } else if (value instanceof Collection) {
      list.write(value, out);
    } else {
      throw out.error("cannot write a " + value.getClass().getName() + " where the type is Object");
    }
  }

  @Override
  public boolean isNullable() {
    return true;
  }
}
