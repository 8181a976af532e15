package wasmill.flink;

import java.util.Arrays;

/** A cursor over the frames of a reply, all of which the sandbox has checked. */
final class Reply {
  private final byte[] bytes;
  private int start;
  private int end;
  private int head;
  private int keyAt;
  private int valueAt;
  private int valueEnd;

  Reply(byte[] bytes) {
    this.bytes = bytes;
  }

  /** Moves to the next frame, if there is one. */
  boolean next() {
    if (end == bytes.length) {
      return false;
    }
    start = end;
    head = Abi.getInt(bytes, start);
    keyAt = start + Abi.HEADER + (has(Abi.TIME) ? 8 : 0);
    valueAt = keyAt + Abi.getInt(bytes, start + 4);
    valueEnd = valueAt + Abi.getInt(bytes, start + 8);
    end = has(Abi.ATTRS) ? valueEnd + 4 + Abi.getInt(bytes, valueEnd) : valueEnd;
    return true;
  }

  /** Moves to the next frame if that answers this input frame. */
  boolean nextFor(int input) {
    return end < bytes.length && Abi.getInt(bytes, end) >>> 16 == input && next();
  }

  /** Where this frame starts, for {@link #seek}. */
  int position() {
    return start;
  }

  /** Makes the frame at this position the next one. */
  void seek(int position) {
    end = position;
  }

  int tag() {
    return head & 0xff;
  }

  boolean has(int flag) {
    return (head & flag << 8) != 0;
  }

  int input() {
    return head >>> 16;
  }

  long time() {
    return has(Abi.TIME) ? Abi.getLong(bytes, start + Abi.HEADER) : Abi.NO_TIME;
  }

  WasmKey key() {
    return has(Abi.KEY) ? new WasmKey(Arrays.copyOfRange(bytes, keyAt, valueAt)) : null;
  }

  byte[] value() {
    return has(Abi.NULL) ? null : Arrays.copyOfRange(bytes, valueAt, valueEnd);
  }

  byte[] attributes() {
    return has(Abi.ATTRS) ? Arrays.copyOfRange(bytes, valueEnd + 4, end) : null;
  }

  /** The fault in an {@code ERROR} frame. */
  Fault fault() {
    return Fault.parse(Native.fault(Arrays.copyOfRange(bytes, start, end)));
  }
}
