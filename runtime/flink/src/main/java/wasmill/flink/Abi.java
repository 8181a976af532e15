package wasmill.flink;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/** The numbers of docs/internals/abi.md, and its byte order. */
final class Abi {
  // Operations.
  static final int APPLY = 1;
  static final int SCAN = 2;
  static final int RESULT = 3;
  static final int MIGRATE = 4;

  // Tags.
  static final int RECORD = 0;
  static final int WATERMARK = 64;
  static final int CLOCK = 67;
  static final int STATE = 80;
  static final int MERGE = 81;
  static final int TIMER = 82;
  static final int CANCEL = 83;
  static final int ERROR = 84;
  static final int DEFER = 85;
  static final int STATE_VERSION = 99;

  // Flags.
  static final int KEY = 1;
  static final int NULL = 2;
  static final int TIME = 4;
  static final int ATTRS = 8;
  static final int CLEAR_KEY = 16;
  static final int CLEAR_TIME = 32;

  static final int HEADER = 12;

  /** The header, a timestamp and the length of the attributes. */
  static final int FRAME_OVERHEAD = HEADER + 8 + 4;

  static final int MAX_FRAMES = 1 << 16;

  /** Flink's own mark for a record with no timestamp. */
  static final long NO_TIME = Long.MIN_VALUE;

  private static final VarHandle INT =
      MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
  private static final VarHandle LONG =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

  private Abi() {}

  static int getInt(byte[] bytes, int at) {
    return (int) INT.get(bytes, at);
  }

  static long getLong(byte[] bytes, int at) {
    return (long) LONG.get(bytes, at);
  }

  static void putInt(byte[] bytes, int at, int value) {
    INT.set(bytes, at, value);
  }

  static void putLong(byte[] bytes, int at, long value) {
    LONG.set(bytes, at, value);
  }

  static byte[] bytesOf(long value) {
    byte[] bytes = new byte[8];
    putLong(bytes, 0, value);
    return bytes;
  }
}
