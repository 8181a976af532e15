package wasmill.flink;

import java.io.IOException;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** Writes a cell's count, whether it has a state, and that state. */
final class CellSerializer extends StoredSerializer<Cell> {
  private static final long serialVersionUID = 1L;
  static final CellSerializer INSTANCE = new CellSerializer();

  /** Flink makes one by reflection. */
  public static final class Snapshot extends Format<Cell> {
    public Snapshot() {
      super(INSTANCE);
    }
  }

  @Override
  public TypeSerializerSnapshot<Cell> snapshotConfiguration() {
    return new Snapshot();
  }

  @Override
  public Cell createInstance() {
    return Cell.EMPTY;
  }

  @Override
  public void serialize(Cell cell, DataOutputView out) throws IOException {
    out.writeInt(cell.count());
    out.writeBoolean(cell.state() != null);
    if (cell.state() != null) {
      writeBytes(cell.state(), out);
    }
  }

  @Override
  public Cell deserialize(DataInputView in) throws IOException {
    int count = in.readInt();
    return new Cell(in.readBoolean() ? readBytes(in) : null, count);
  }
}
