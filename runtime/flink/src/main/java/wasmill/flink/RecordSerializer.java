package wasmill.flink;

import java.io.IOException;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** Writes a byte of type and flags, and then those of key, value and attributes that there are. */
final class RecordSerializer extends StoredSerializer<WasmRecord> {
  private static final long serialVersionUID = 1L;
  static final RecordSerializer INSTANCE = new RecordSerializer();

  private static final ValueType[] TYPES = ValueType.values();
  private static final int TYPE = 15;
  private static final int KEY = 16;
  private static final int VALUE = 32;
  private static final int ATTRIBUTES = 64;

  /** Flink makes one by reflection. */
  public static final class Snapshot extends Format<WasmRecord> {
    public Snapshot() {
      super(INSTANCE);
    }
  }

  @Override
  public TypeSerializerSnapshot<WasmRecord> snapshotConfiguration() {
    return new Snapshot();
  }

  @Override
  public WasmRecord createInstance() {
    return WasmRecord.ofText("");
  }

  @Override
  public void serialize(WasmRecord record, DataOutputView out) throws IOException {
    out.write(
        record.type.ordinal()
            | (record.key == null ? 0 : KEY)
            | (record.value == null ? 0 : VALUE)
            | (record.attributes == null ? 0 : ATTRIBUTES));
    if (record.key != null) {
      writeBytes(record.key.bytes, out);
    }
    if (record.value != null && record.type.isNumber()) {
      out.writeLong(Abi.getLong(record.value, 0));
    } else if (record.value != null) {
      writeBytes(record.value, out);
    }
    if (record.attributes != null) {
      writeBytes(record.attributes, out);
    }
  }

  @Override
  public WasmRecord deserialize(DataInputView in) throws IOException {
    int flags = in.readUnsignedByte();
    ValueType type = TYPES[flags & TYPE];
    WasmKey key = (flags & KEY) == 0 ? null : new WasmKey(readBytes(in));
    byte[] value = null;
    if ((flags & VALUE) != 0) {
      value = type.isNumber() ? Abi.bytesOf(in.readLong()) : readBytes(in);
    }
    return new WasmRecord(type, key, value, (flags & ATTRIBUTES) == 0 ? null : readBytes(in));
  }
}
