package wasmill.flink;

import java.util.Locale;

/** How the bytes of a record's value are read. */
public enum ValueType {
  // Serialized records hold the ordinals, so a new type goes last.

  /** UTF-8. */
  TEXT,
  /** One JSON value, in UTF-8. */
  JSON,
  /** Eight bytes, little-endian, two's complement. */
  I64,
  /** Eight bytes, little-endian, IEEE 754. */
  F64,
  /** Anything. */
  BYTES;

  static ValueType parse(String name) {
    return valueOf(name.toUpperCase(Locale.ROOT));
  }

  boolean isNumber() {
    return this == I64 || this == F64;
  }

  boolean isText() {
    return this == TEXT || this == JSON;
  }

  boolean readableAs(ValueType wanted) {
    return this == wanted || wanted == BYTES || (isText() && wanted.isText());
  }

  /** The name that a module's manifest uses, such as {@code i64}. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
