package wasmill.udf.codec;

import java.util.Arrays;
import java.util.Optional;

/** The codecs of the value types. The generated code calls these methods. */
public final class Codecs {
  private Codecs() {}

  public static Codec text() {
    return new Codec() {
      @Override
      public Object decode(byte[] bytes, int from, int to) {
        return Bytes.getText(bytes, from, to);
      }

      @Override
      public void encode(Object value, Buffer out) {
        out.putText((String) value);
      }
    };
  }

  public static Codec bytes() {
    return new Codec() {
      @Override
      public Object decode(byte[] bytes, int from, int to) {
        return Arrays.copyOfRange(bytes, from, to);
      }

      @Override
      public void encode(Object value, Buffer out) {
        out.putBytes((byte[]) value);
      }
    };
  }

  public static Codec int64() {
    return new Word() {
      @Override
      Object fromBits(long bits) {
        return bits;
      }
    };
  }

  public static Codec int32() {
    return new Word() {
      @Override
      Object fromBits(long bits) {
        if (bits != (int) bits) {
          throw new DataException(bits + " does not fit in an int");
        }
        return (int) bits;
      }
    };
  }

  public static Codec float64() {
    return new Word() {
      @Override
      Object fromBits(long bits) {
        return Double.longBitsToDouble(bits);
      }

      @Override
      long toBits(Object value) {
        return Double.doubleToRawLongBits((Double) value);
      }
    };
  }

  public static Codec json(JsonCodec codec) {
    JsonReader reader = new JsonReader();
    JsonWriter writer = new JsonWriter();
    return new Codec() {
      @Override
      public Object decode(byte[] bytes, int from, int to) {
        return reader.readDocument(codec, bytes, from, to);
      }

      @Override
      public void encode(Object value, Buffer out) {
        writer.writeDocument(codec, value, out);
      }
    };
  }

  /** For a nullable type of Kotlin. */
  public static Codec nullable(Codec codec) {
    return new Codec() {
      @Override
      public Object decode(byte[] bytes, int from, int to) {
        return codec.decode(bytes, from, to);
      }

      @Override
      public void encode(Object value, Buffer out) {
        codec.encode(value, out);
      }

      @Override
      public Object decodeNull() {
        return null;
      }

      @Override
      public boolean encodesAsNull(Object value) {
        return value == null;
      }
    };
  }

  public static Codec optional(Codec codec) {
    return new Codec() {
      @Override
      public Object decode(byte[] bytes, int from, int to) {
        return Optional.ofNullable(codec.decode(bytes, from, to));
      }

      @Override
      public void encode(Object value, Buffer out) {
        codec.encode(((Optional<?>) value).orElseThrow(), out);
      }

      @Override
      public Object decodeNull() {
        return Optional.empty();
      }

      @Override
      public boolean encodesAsNull(Object value) {
        return value == null || ((Optional<?>) value).isEmpty();
      }
    };
  }

  /** A value of eight bytes. */
  private abstract static class Word implements Codec {
    abstract Object fromBits(long bits);

    long toBits(Object value) {
      return ((Number) value).longValue();
    }

    @Override
    public Object decode(byte[] bytes, int from, int to) {
      // The host checks all else, but not that a migration takes the type that a state had.
      if (to - from != 8) {
        throw new DataException("expected a number of 8 bytes, found " + (to - from) + " bytes");
      }
      return fromBits(Bytes.getLong(bytes, from));
    }

    @Override
    public void encode(Object value, Buffer out) {
      out.putLong(toBits(value));
    }
  }
}
