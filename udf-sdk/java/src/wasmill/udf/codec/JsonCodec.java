package wasmill.udf.codec;

import java.util.function.BiConsumer;
import java.util.function.Function;

/** Converts between the objects of one Java type and JSON. */
public interface JsonCodec {
  Object read(JsonReader in);

  void write(Object value, JsonWriter out);

  /** Whether null is a value of the type. If not, {@link #write} is never given one. */
  default boolean isNullable() {
    return false;
  }

  /** A codec that does no more than call these two. */
  static JsonCodec of(Function<JsonReader, Object> read, BiConsumer<Object, JsonWriter> write) {
    return new JsonCodec() {
      @Override
      public Object read(JsonReader in) {
        return read.apply(in);
      }

      @Override
      public void write(Object value, JsonWriter out) {
        write.accept(value, out);
      }
    };
  }
}
