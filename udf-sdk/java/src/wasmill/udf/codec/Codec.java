package wasmill.udf.codec;

/** Converts between the objects of one Java type and the bytes of one value type. */
public interface Codec {
  Object decode(byte[] bytes, int from, int to);

  void encode(Object value, Buffer out);

  /** The object for a record whose value is null. */
  default Object decodeNull() {
    throw new DataException("the value is null, and the function's input type is not optional");
  }

  /** Whether to emit an object as a record whose value is null. */
  default boolean encodesAsNull(Object value) {
    if (value == null) {
      throw new NullPointerException("the value is null, and the output's type is not optional");
    }
    return false;
  }
}
