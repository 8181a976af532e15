package wasmill.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntPredicate;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import wasmill.flink.WasmRecord.Header;

/** A record's attributes in the ABI's encoding, where null stands for none. */
final class Attributes {
  private static final int WINDOW = 1;
  private static final int HEADER = 2;
  private static final int NULL_HEADER = 3;
  private static final int POSITION = 4;
  private static final int PREVIOUS_KEY = 5;
  private static final int UNION_INPUT = 6;

  /** What a {@code POSITION} is in: one byte, 1 for a topic and 0 for lines, and the name. */
  private static final int ORIGIN = 200;

  /** The tag and the length. */
  private static final int HEAD = 5;

  static final int NO_PARTITION = -1;

  /** Where a record was read. */
  record Position(String origin, int partition, long offset) {}

  private Attributes() {}

  private static int next(byte[] all, int at) {
    return at + HEAD + Abi.getInt(all, at + 1);
  }

  /** Where the body of the first attribute with this tag starts, or -1. */
  private static int find(byte[] all, int tag) {
    for (int at = 0; all != null && at < all.length; at = next(all, at)) {
      if (all[at] == (byte) tag) {
        return at + HEAD;
      }
    }
    return -1;
  }

  private static byte[] keep(byte[] all, IntPredicate wanted) {
    if (all == null) {
      return null;
    }
    byte[] kept = new byte[all.length];
    int length = 0;
    for (int at = 0; at < all.length; at = next(all, at)) {
      if (wanted.test(all[at] & 0xff)) {
        System.arraycopy(all, at, kept, length, next(all, at) - at);
        length += next(all, at) - at;
      }
    }
    return length == 0 ? null : length == all.length ? all : Arrays.copyOf(kept, length);
  }

  /** A buffer with the attributes that have another tag, and then the head of one with this. */
  private static ByteBuffer replace(byte[] all, int tag, int length) {
    return append(keep(all, other -> other != tag), HEAD + length).put((byte) tag).putInt(length);
  }

  private static ByteBuffer append(byte[] all, int more) {
    int length = all == null ? 0 : all.length;
    byte[] longer = all == null ? new byte[more] : Arrays.copyOf(all, length + more);
    return ByteBuffer.wrap(longer).order(ByteOrder.LITTLE_ENDIAN).position(length);
  }

  /** Those that an output takes from its input. */
  static byte[] inherited(byte[] input, boolean position) {
    return keep(input, tag -> tag == WINDOW || (position && (tag == POSITION || tag == ORIGIN)));
  }

  /** {@code all} and the headers among a guest's own. The rest is not a guest's to state. */
  static byte[] plusHeadersOf(byte[] all, byte[] guests) {
    byte[] headers = keep(guests, Attributes::isHeader);
    return headers == null ? all : append(all, headers.length).put(headers).array();
  }

  private static boolean isHeader(int tag) {
    return tag == HEADER || tag == NULL_HEADER;
  }

  static byte[] withPreviousKey(byte[] all, WasmKey key) {
    return replace(all, PREVIOUS_KEY, key.bytes.length).put(key.bytes).array();
  }

  static byte[] withInputIndex(byte[] all, int index) {
    return replace(all, UNION_INPUT, 4).putInt(index).array();
  }

  static byte[] withWindow(byte[] all, TimeWindow window, int firing) {
    ByteBuffer buffer = replace(all, WINDOW, 20);
    return buffer.putLong(window.getStart()).putLong(window.getEnd()).putInt(firing).array();
  }

  static TimeWindow window(byte[] all) {
    int at = find(all, WINDOW);
    return at < 0 ? null : new TimeWindow(Abi.getLong(all, at), Abi.getLong(all, at + 8));
  }

  static int firing(byte[] all) {
    int at = find(all, WINDOW);
    return at < 0 ? 0 : Abi.getInt(all, at + 16);
  }

  static byte[] withPosition(byte[] all, String origin, int partition, long offset) {
    byte[] name = origin.getBytes(UTF_8);
    byte[] placed =
        replace(all, POSITION, 12).putInt(Math.max(partition, 0)).putLong(offset).array();
    byte kind = (byte) (partition == NO_PARTITION ? 0 : 1);
    return replace(placed, ORIGIN, 1 + name.length).put(kind).put(name).array();
  }

  static Position position(byte[] all) {
    int at = find(all, POSITION);
    int origin = find(all, ORIGIN);
    if (at < 0 || origin < 0) {
      return null;
    }
    String name = new String(all, origin + 1, next(all, origin - HEAD) - origin - 1, UTF_8);
    int partition = all[origin] == 0 ? NO_PARTITION : Abi.getInt(all, at);
    return new Position(name, partition, Abi.getLong(all, at + 4));
  }

  static byte[] withHeaders(byte[] all, List<Header> headers) {
    byte[] result = keep(all, tag -> !isHeader(tag));
    for (Header header : headers) {
      byte[] name = header.name().getBytes(UTF_8);
      byte[] value = header.value();
      int length = value == null ? name.length : 4 + name.length + value.length;
      ByteBuffer buffer = append(result, HEAD + length);
      if (value == null) {
        buffer.put((byte) NULL_HEADER).putInt(length).put(name);
      } else {
        buffer.put((byte) HEADER).putInt(length).putInt(name.length).put(name).put(value);
      }
      result = buffer.array();
    }
    return result;
  }

  static List<Header> headers(byte[] all) {
    List<Header> headers = new ArrayList<>();
    for (int at = 0; all != null && at < all.length; at = next(all, at)) {
      int body = at + HEAD;
      if (all[at] == NULL_HEADER) {
        headers.add(new Header(new String(all, body, next(all, at) - body, UTF_8), null));
      } else if (all[at] == HEADER) {
        int length = Abi.getInt(all, body);
        byte[] value = Arrays.copyOfRange(all, body + 4 + length, next(all, at));
        headers.add(new Header(new String(all, body + 4, length, UTF_8), value));
      }
    }
    return headers;
  }
}
