package wasmill.flink;

import java.io.IOException;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** Writes a key's bytes. */
final class KeySerializer extends StoredSerializer<WasmKey> {
  private static final long serialVersionUID = 1L;
  static final KeySerializer INSTANCE = new KeySerializer();

  /** Flink makes one by reflection. */
  public static final class Snapshot extends Format<WasmKey> {
    public Snapshot() {
      super(INSTANCE);
    }
  }

  @Override
  public TypeSerializerSnapshot<WasmKey> snapshotConfiguration() {
    return new Snapshot();
  }

  @Override
  public WasmKey createInstance() {
    return WasmKey.EMPTY;
  }

  @Override
  public void serialize(WasmKey key, DataOutputView out) throws IOException {
    writeBytes(key.bytes, out);
  }

  @Override
  public WasmKey deserialize(DataInputView in) throws IOException {
    return new WasmKey(readBytes(in));
  }
}
