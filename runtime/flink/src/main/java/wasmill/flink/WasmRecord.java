package wasmill.flink;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.Serializable;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.apache.flink.api.common.typeinfo.TypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/**
 * What functions read and write: a typed value, with an optional key and attributes. It is
 * immutable. Its timestamp is Flink's own, and so is no part of this object.
 */
@TypeInfo(FlinkType.Factory.class)
public final class WasmRecord implements Serializable {
  private static final long serialVersionUID = 1L;

  /** Flink's description of this type. */
  public static final TypeInformation<WasmRecord> TYPE =
      new FlinkType<>(WasmRecord.class, RecordSerializer.INSTANCE);

  /** A named value beside the record, as Kafka has them. The value may be null. */
  public record Header(String name, byte[] value) {
    @Override
    public boolean equals(Object other) {
      return other instanceof Header it && name.equals(it.name) && Arrays.equals(value, it.value);
    }

    @Override
    public int hashCode() {
      return 31 * name.hashCode() + Arrays.hashCode(value);
    }
  }

  final ValueType type;
  // Each of these may be null. No array is changed once a record has it.
  final WasmKey key;
  final byte[] value;
  final byte[] attributes;

  WasmRecord(ValueType type, WasmKey key, byte[] value, byte[] attributes) {
    this.type = type;
    this.key = key;
    this.value = value;
    this.attributes = attributes;
  }

  /** A record of text. */
  public static WasmRecord ofText(String text) {
    return new WasmRecord(ValueType.TEXT, null, text.getBytes(UTF_8), null);
  }

  /** A record of JSON, which is left to the function to parse. */
  public static WasmRecord ofJson(String json) {
    return new WasmRecord(ValueType.JSON, null, json.getBytes(UTF_8), null);
  }

  /** A record of an {@code i64}. */
  public static WasmRecord ofLong(long number) {
    return new WasmRecord(ValueType.I64, null, Abi.bytesOf(number), null);
  }

  /** A record of an {@code f64}. */
  public static WasmRecord ofDouble(double number) {
    return new WasmRecord(
        ValueType.F64, null, Abi.bytesOf(Double.doubleToRawLongBits(number)), null);
  }

  /** A record of a copy of these bytes. */
  public static WasmRecord ofBytes(byte[] bytes) {
    return of(ValueType.BYTES, requireNonNull(bytes));
  }

  /**
   * A record of a copy of an encoded value, or of null.
   *
   * @throws IllegalArgumentException if a number is not 8 bytes long, or text is not UTF-8
   */
  public static WasmRecord of(ValueType type, byte[] value) {
    if (value == null) {
      return new WasmRecord(requireNonNull(type), null, null, null);
    }
    checkArgument(!type.isNumber() || value.length == 8, "a value of type %s has 8 bytes", type);
    checkArgument(!type.isText() || isUtf8(value), "a value of type %s must be UTF-8", type);
    return new WasmRecord(type, null, value.clone(), null);
  }

  static boolean isUtf8(byte[] bytes) {
    int all = 0;
    for (byte next : bytes) {
      all |= next;
    }
    try {
      return all >= 0 || UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).hasRemaining();
    } catch (CharacterCodingException e) {
      return false;
    }
  }

  /** The type of its value. */
  public ValueType type() {
    return type;
  }

  /** Whether its value is null, which one of any type may be. */
  public boolean isNull() {
    return value == null;
  }

  /** Its value as text, a number in decimal, or null. */
  public String asText() {
    if (value == null) {
      return null;
    }
    return switch (type) {
      case I64 -> Long.toString(asLong());
      case F64 -> decimal(asDouble());
      default -> new String(value, UTF_8);
    };
  }

  /** Spells a number as the {@code wasmill} program does, with no exponent. */
  private static String decimal(double number) {
    if (number == 0 || !Double.isFinite(number)) {
      return Double.toString(number).replace("Infinity", "inf").replace(".0", "");
    }
    return BigDecimal.valueOf(number).stripTrailingZeros().toPlainString();
  }

  /**
   * Its value.
   *
   * @throws IllegalStateException if that is null or no {@code i64}
   */
  public long asLong() {
    return bits(ValueType.I64);
  }

  /**
   * Its value.
   *
   * @throws IllegalStateException if that is null or no {@code f64}
   */
  public double asDouble() {
    return Double.longBitsToDouble(bits(ValueType.F64));
  }

  private long bits(ValueType wanted) {
    if (type != wanted || value == null) {
      String is = value == null ? "null" : type.toString();
      throw new IllegalStateException("the value is " + is + ", not " + wanted);
    }
    return Abi.getLong(value, 0);
  }

  /** A copy of its encoded value, or null. */
  public byte[] asBytes() {
    return value == null ? null : value.clone();
  }

  /** Its key, or null. */
  public WasmKey key() {
    return key;
  }

  /** The same record with this key. A function sees the one it replaces as the previous key. */
  public WasmRecord withKey(WasmKey key) {
    byte[] kept = this.key == null ? attributes : Attributes.withPreviousKey(attributes, this.key);
    return new WasmRecord(type, requireNonNull(key), value, kept);
  }

  /** The same as {@link #withKey(WasmKey)}, for a key of text. */
  public WasmRecord withKey(String key) {
    return withKey(WasmKey.of(key));
  }

  /** The time window that it is a result of, or null. */
  public TimeWindow window() {
    return Attributes.window(attributes);
  }

  /** How often its key's window had fired before. Late records make a window fire again. */
  public int firing() {
    return Attributes.firing(attributes);
  }

  /** The same record as a result of this window. */
  public WasmRecord withWindow(TimeWindow window, int firing) {
    return with(Attributes.withWindow(attributes, window, firing));
  }

  /** Its headers, in order. */
  public List<Header> headers() {
    return Attributes.headers(attributes);
  }

  /** The same record with these headers in place of its own. */
  public WasmRecord withHeaders(List<Header> headers) {
    return with(Attributes.withHeaders(attributes, headers));
  }

  /** The same record, read at this line of a file or connection. Errors show that. */
  public WasmRecord withPosition(String source, long line) {
    return with(Attributes.withPosition(attributes, source, Attributes.NO_PARTITION, line));
  }

  /** The same record, read at this offset of a topic's partition. Errors show that. */
  public WasmRecord withPosition(String topic, int partition, long offset) {
    checkArgument(partition >= 0, "a partition's number cannot be negative");
    return with(Attributes.withPosition(attributes, topic, partition, offset));
  }

  /** The same record, telling a function which input of a union it came by. */
  public WasmRecord withInputIndex(int index) {
    return with(Attributes.withInputIndex(attributes, index));
  }

  private WasmRecord with(byte[] attributes) {
    return new WasmRecord(type, key, value, attributes);
  }

  /** The size of key and value, which is what {@code max_record} limits. */
  int payload() {
    return (key == null ? 0 : key.bytes.length) + (value == null ? 0 : value.length);
  }

  /** The most that its frame takes. */
  int size() {
    return Abi.FRAME_OVERHEAD + payload() + (attributes == null ? 0 : attributes.length);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof WasmRecord it
        && type == it.type
        && Objects.equals(key, it.key)
        && Arrays.equals(value, it.value)
        && Arrays.equals(attributes, it.attributes);
  }

  @Override
  public int hashCode() {
    return 31 * Objects.hashCode(key) + Arrays.hashCode(value);
  }

  /** Its key, a tab and its value as text, or the value alone if it has no key. */
  @Override
  public String toString() {
    String text = value == null ? "" : asText();
    return key == null ? text : key + "\t" + text;
  }
}
