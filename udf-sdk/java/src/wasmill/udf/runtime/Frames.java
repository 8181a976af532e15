package wasmill.udf.runtime;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import wasmill.udf.CurrentRecord;
import wasmill.udf.Header;
import wasmill.udf.TimeWindow;
import wasmill.udf.codec.Bytes;
import wasmill.udf.codec.Codec;

/** A cursor over the input frames of a call. */
final class Frames implements CurrentRecord {
  private byte[] bytes;
  private int length;
  private int index;
  private int start;
  private int end;
  private int keyFrom;
  private int valueFrom;
  private int valueTo;

  // The key of the run, which its events may leave out.
  private int runKeyFrom;
  private int runKeyTo;

  void reset(byte[] bytes, int length) {
    this.bytes = bytes;
    this.length = length;
    index = -1;
    end = 0;
    runKeyFrom = -1;
  }

  boolean next() {
    if (end == length) {
      return false;
    }
    Host.setCursor(++index);
    start = end;
    keyFrom = start + Abi.HEADER_SIZE + (has(Abi.TIME) ? 8 : 0);
    valueFrom = keyFrom + Bytes.getInt(bytes, start + Abi.KEY_LENGTH_AT);
    valueTo = valueFrom + Bytes.getInt(bytes, start + Abi.VALUE_LENGTH_AT);
    end = has(Abi.ATTRS) ? valueTo + 4 + Bytes.getInt(bytes, valueTo) : valueTo;
    if (tag() == Abi.STATE) {
      runKeyFrom = keyFrom;
      runKeyTo = valueFrom;
    }
    return true;
  }

  int index() {
    return index;
  }

  int tag() {
    return bytes[start] & 0xff;
  }

  boolean has(int flag) {
    return (bytes[start + 1] & flag) != 0;
  }

  long time() {
    return Bytes.getLong(bytes, start + Abi.HEADER_SIZE);
  }

  Object value(Codec codec) {
    return has(Abi.NULL) ? codec.decodeNull() : codec.decode(bytes, valueFrom, valueTo);
  }

  /** A copy of the value, or null. */
  byte[] valueBytes() {
    return has(Abi.NULL) ? null : Arrays.copyOfRange(bytes, valueFrom, valueTo);
  }

  /** Adds this frame to a reply, as its own answer. */
  void copyTo(Reply reply) {
    reply.copy(bytes, start, end);
  }

  @Override
  public String key() {
    return runKeyFrom >= 0
        ? Bytes.getText(bytes, runKeyFrom, runKeyTo)
        : Bytes.getText(bytes, keyFrom, valueFrom);
  }

  @Override
  public byte[] keyBytes() {
    if (runKeyFrom >= 0) {
      return Arrays.copyOfRange(bytes, runKeyFrom, runKeyTo);
    }
    return has(Abi.KEY) ? Arrays.copyOfRange(bytes, keyFrom, valueFrom) : null;
  }

  @Override
  public String previousKey() {
    return textAttribute(Abi.PREVIOUS_KEY);
  }

  @Override
  public Long timestamp() {
    boolean isProcessingTimer = tag() == Abi.TIMER && bytes[valueFrom] != 0;
    return has(Abi.TIME) && !isProcessingTimer ? time() : null;
  }

  @Override
  public TimeWindow window() {
    int at = attribute(Abi.WINDOW);
    return at < 0
        ? null
        : new TimeWindow(
            Bytes.getLong(bytes, at), Bytes.getLong(bytes, at + 8), Bytes.getInt(bytes, at + 16));
  }

  @Override
  public int inputIndex() {
    int at = attribute(Abi.UNION_INPUT);
    return at < 0 ? 0 : Bytes.getInt(bytes, at);
  }

  @Override
  public List<Header> headers() {
    List<Header> headers = new ArrayList<>();
    for (int at = valueTo + 4; at < end; at = endOf(at + 5)) {
      int body = at + 5;
      if (bytes[at] == Abi.HEADER) {
        int nameTo = endOf(body + 4);
        headers.add(
            new Header(
                Bytes.getText(bytes, body + 4, nameTo),
                Arrays.copyOfRange(bytes, nameTo, endOf(body))));
      } else if (bytes[at] == Abi.NULL_HEADER) {
        headers.add(new Header(Bytes.getText(bytes, body, endOf(body)), null));
      }
    }
    return headers;
  }

  /** An attribute's body as text, or null. */
  String textAttribute(int tag) {
    int at = attribute(tag);
    return at < 0 ? null : Bytes.getText(bytes, at, endOf(at));
  }

  /** The position of an attribute's body, or -1. Before it are one byte of tag and its length. */
  private int attribute(int tag) {
    for (int at = valueTo + 4; at < end; at = endOf(at + 5)) {
      if (bytes[at] == tag) {
        return at + 5;
      }
    }
    return -1;
  }

  /** The end of the bytes that begin at a position, right after their length. */
  private int endOf(int body) {
    return body + Bytes.getInt(bytes, body - 4);
  }
}
