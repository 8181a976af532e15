package wasmill.udf.codec;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Function;

/** The JSON codecs of types without parts. The generated code calls these methods. */
public final class JsonScalars {
  private JsonScalars() {}

  public static JsonCodec string() {
    return JsonCodec.of(JsonReader::readString, (value, out) -> out.string((String) value));
  }

  public static JsonCodec bool() {
    return literal(JsonReader::readBoolean);
  }

  public static JsonCodec int64() {
    return number("an integer of 64 bits", Long::valueOf);
  }

  public static JsonCodec int32() {
    return number("an integer of 32 bits", Integer::valueOf);
  }

  public static JsonCodec int16() {
    return number("an integer of 16 bits", Short::valueOf);
  }

  public static JsonCodec int8() {
    return number("an integer of 8 bits", Byte::valueOf);
  }

  public static JsonCodec bigInteger() {
    return number("an integer", BigInteger::new);
  }

  public static JsonCodec bigDecimal() {
    return number("a decimal number", BigDecimal::new);
  }

  public static JsonCodec float64() {
    return floating(Double::valueOf);
  }

  public static JsonCodec float32() {
    return floating(Float::valueOf);
  }

  public static JsonCodec instant() {
    return text(
        "a time such as 2026-03-04T09:00:00Z", text -> OffsetDateTime.parse(text).toInstant());
  }

  public static JsonCodec localDate() {
    return text("a date such as 2026-03-04", LocalDate::parse);
  }

  public static JsonCodec localDateTime() {
    return text("a time such as 2026-03-04T09:00:00", LocalDateTime::parse);
  }

  public static JsonCodec duration() {
    return text("a duration such as PT1M30S", Duration::parse);
  }

  public static JsonCodec uuid() {
    return text("a UUID", UUID::fromString);
  }

  public static JsonCodec base64() {
    return JsonCodec.of(
        in -> parse(in, in.readString(), "Base64", Base64.getDecoder()::decode),
        (value, out) -> out.string(Base64.getEncoder().encodeToString((byte[]) value)));
  }

  public static JsonCodec enumeration(Enum<?>[] constants) {
    Map<String, Object> byName = new LinkedHashMap<>();
    for (Enum<?> constant : constants) {
      byName.put(constant.name(), constant);
    }
    String expected = "one of " + String.join(", ", byName.keySet());
    return JsonCodec.of(
        in ->
            parse(in, in.readString(), expected, name -> Objects.requireNonNull(byName.get(name))),
        (value, out) -> out.string(((Enum<?>) value).name()));
  }

  /** JSON has no infinity and no NaN. Like Jackson, this has them as strings. */
  private static JsonCodec floating(Function<String, Object> parser) {
    return JsonCodec.of(
        in -> {
          if (in.peek() != JsonReader.Token.STRING) {
            return parser.apply(in.readNumber());
          }
          String text = in.readString();
          if (!text.equals("NaN") && !text.equals("Infinity") && !text.equals("-Infinity")) {
            throw in.error("expected a number, found a string");
          }
          return parser.apply(text);
        },
        JsonScalars::writeFloating);
  }

  static void writeFloating(Object value, JsonWriter out) {
    if (Double.isFinite(((Number) value).doubleValue())) {
      out.literal(value);
    } else {
      out.string(value.toString());
    }
  }

  private static JsonCodec number(String expected, Function<String, Object> parser) {
    return literal(in -> parse(in, in.readNumber(), expected, parser));
  }

  private static JsonCodec text(String expected, Function<String, Object> parser) {
    return JsonCodec.of(
        in -> parse(in, in.readString(), expected, parser),
        (value, out) -> out.string(value.toString()));
  }

  private static JsonCodec literal(Function<JsonReader, Object> read) {
    return JsonCodec.of(read, (value, out) -> out.literal(value));
  }

  private static Object parse(
      JsonReader in, String text, String expected, Function<String, Object> parser) {
    try {
      return parser.apply(text);
    } catch (RuntimeException e) {
      throw in.error("expected " + expected + ", found `" + text + "`");
    }
  }
}
