package wasmill.flink;

import java.util.Arrays;

/** The input of one call: its frames, and what each is to the sandbox. */
final class Call {
  /** A call takes no further record once it has this many bytes. */
  static final int FULL = 256 << 10;

  /** The slot of a state that starts a run. That of a record is its number in the call. */
  static final int RUN = -1;

  /** The slot of a frame that takes no answer. */
  static final int PASSIVE = -2;

  byte[] bytes = new byte[4096];
  short[] slots = new short[256];
  int length;
  int frames;
  int longestKey;

  void clear() {
    length = frames = longestKey = 0;
    // One huge record should not keep its memory for the rest of the job.
    if (bytes.length > 8 * FULL) {
      bytes = new byte[FULL];
    }
  }

  void add(int tag, int slot, WasmRecord record, long time) {
    add(tag, slot, record.key, record.value, record.attributes, time);
  }

  /** The key, the value and the attributes may be null. */
  void add(int tag, int slot, WasmKey key, byte[] value, byte[] attributes, long time) {
    int keyLength = key == null ? 0 : key.bytes.length;
    int valueLength = value == null ? 0 : value.length;
    reserve(
        Abi.FRAME_OVERHEAD
            + keyLength
            + valueLength
            + (attributes == null ? 0 : attributes.length));
    slots[frames++] = (short) slot;
    longestKey = Math.max(longestKey, keyLength);

    int flags = value == null ? Abi.NULL : 0;
    int start = length;
    length += Abi.HEADER;
    if (time != Abi.NO_TIME || tag == Abi.TIMER || tag == Abi.WATERMARK || tag == Abi.CLOCK) {
      flags |= Abi.TIME;
      Abi.putLong(bytes, length, time);
      length += 8;
    }
    if (key != null) {
      flags |= Abi.KEY;
      put(key.bytes);
    }
    if (value != null) {
      put(value);
    }
    if (attributes != null) {
      flags |= Abi.ATTRS;
      Abi.putInt(bytes, length, attributes.length);
      length += 4;
      put(attributes);
    }
    Abi.putInt(bytes, start, tag | flags << 8);
    Abi.putInt(bytes, start + 4, keyLength);
    Abi.putInt(bytes, start + 8, valueLength);
  }

  private void put(byte[] part) {
    System.arraycopy(part, 0, bytes, length, part.length);
    length += part.length;
  }

  private void reserve(int more) {
    if (more > bytes.length - length) {
      bytes = Arrays.copyOf(bytes, Math.max(Math.addExact(length, more), 2 * bytes.length));
    }
    if (frames == slots.length) {
      slots = Arrays.copyOf(slots, 2 * frames);
    }
  }
}
