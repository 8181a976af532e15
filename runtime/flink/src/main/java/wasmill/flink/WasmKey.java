package wasmill.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.Serializable;
import java.util.Arrays;
import org.apache.flink.api.common.typeinfo.TypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;

/** A record's key: immutable bytes, which are usually text. */
@TypeInfo(FlinkType.Factory.class)
public final class WasmKey implements Comparable<WasmKey>, Serializable {
  private static final long serialVersionUID = 1L;

  /** Flink's description of this type. */
  public static final TypeInformation<WasmKey> TYPE =
      new FlinkType<>(WasmKey.class, KeySerializer.INSTANCE);

  static final WasmKey EMPTY = new WasmKey(new byte[0]);

  final byte[] bytes;
  private final int hash;

  WasmKey(byte[] bytes) {
    this.bytes = bytes;
    this.hash = Arrays.hashCode(bytes);
  }

  /** The key with this text, in UTF-8. */
  public static WasmKey of(String text) {
    return new WasmKey(text.getBytes(UTF_8));
  }

  /** The key with a copy of these bytes. */
  public static WasmKey of(byte[] bytes) {
    return new WasmKey(bytes.clone());
  }

  /** A copy of its bytes. */
  public byte[] bytes() {
    return bytes.clone();
  }

  /** {@link Arrays#hashCode(byte[])} of its bytes. It picks the key group, and never changes. */
  @Override
  public int hashCode() {
    return hash;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof WasmKey key && hash == key.hash && Arrays.equals(bytes, key.bytes);
  }

  @Override
  public int compareTo(WasmKey other) {
    return Arrays.compareUnsigned(bytes, other.bytes);
  }

  /** Its bytes, read as UTF-8. */
  @Override
  public String toString() {
    return new String(bytes, UTF_8);
  }
}
