package wasmill.udf.runtime;

import java.util.Arrays;
import java.util.List;
import wasmill.udf.Header;
import wasmill.udf.Metadata;
import wasmill.udf.TimeDomain;
import wasmill.udf.codec.Buffer;
import wasmill.udf.codec.Codec;

/** The frames that answer a call. */
final class Reply extends Buffer {
  private long limit = Integer.MAX_VALUE;
  private int input;
  private int answerStart;
  private int frameStart;

  /** The end of the last whole frame. A function may catch the error of a half-written one. */
  private int complete;

  void setLimit(long limit) {
    this.limit = limit;
  }

  void clear() {
    complete = 0;
  }

  /** Drops any half-written frame. */
  void finish() {
    truncate(complete);
  }

  /** Makes the next frames the answer to that input. */
  void answer(int input) {
    this.input = input;
    answerStart = complete;
  }

  /** Replaces the answer by an error. */
  void fail(String message, String traceback) {
    complete = answerStart;
    begin(Abi.ERROR, traceback.isEmpty() ? 0 : Abi.KEY);
    putText(traceback);
    int valueFrom = endField(Abi.KEY_LENGTH_AT, frameStart + Abi.HEADER_SIZE);
    putText(message);
    endValue(valueFrom);
  }

  /** Replaces the whole reply by a request to send the inputs again, one answer each. */
  void defer() {
    clear();
    begin(Abi.DEFER, 0);
    complete = size();
  }

  /** A record that inherits its timestamp, and its key too if that is null. */
  void record(int output, String key, Codec codec, Object value) {
    boolean isNull = codec.encodesAsNull(value);
    begin(output, (key != null ? Abi.KEY : 0) | (isNull ? Abi.NULL : 0));
    if (key != null) {
      putText(key);
    }
    int valueFrom = endField(Abi.KEY_LENGTH_AT, frameStart + Abi.HEADER_SIZE);
    if (!isNull) {
      codec.encode(value, this);
    }
    endValue(valueFrom);
  }

  void record(int output, Metadata metadata, Codec codec, Object value) {
    boolean isNull = codec.encodesAsNull(value);
    begin(output, flags(metadata) | (isNull ? Abi.NULL : 0));
    if (metadata.getTimestamp() != null) {
      putLong(metadata.getTimestamp());
    }
    if (metadata.getKey() != null) {
      setInt(frameStart + Abi.KEY_LENGTH_AT, metadata.getKey().length);
      putBytes(metadata.getKey());
    }
    int valueFrom = size();
    if (!isNull) {
      codec.encode(value, this);
    }
    endField(Abi.VALUE_LENGTH_AT, valueFrom);
    if (!metadata.getHeaders().isEmpty()) {
      putHeaders(metadata.getHeaders());
    }
    complete = size();
  }

  private static int flags(Metadata metadata) {
    int key = metadata.getKey() != null ? Abi.KEY : metadata.inheritsKey() ? 0 : Abi.CLEAR_KEY;
    int time =
        metadata.getTimestamp() != null
            ? Abi.TIME
            : metadata.inheritsTimestamp() ? 0 : Abi.CLEAR_TIME;
    return key | time | (metadata.getHeaders().isEmpty() ? 0 : Abi.ATTRS);
  }

  private void putHeaders(List<Header> headers) {
    int attributes = beginSized();
    for (Header header : headers) {
      putByte(header.value() == null ? Abi.NULL_HEADER : Abi.HEADER);
      int body = beginSized();
      if (header.value() == null) {
        putText(header.name());
      } else {
        int name = beginSized();
        putText(header.name());
        endSized(name);
        putBytes(header.value());
      }
      endSized(body);
    }
    endSized(attributes);
  }

  void state(Codec codec, Object value) {
    begin(Abi.STATE, 0);
    int valueFrom = size();
    codec.encode(value, this);
    endValue(valueFrom);
  }

  /** A state that is encoded already, or null. */
  void state(byte[] state) {
    begin(Abi.STATE, state == null ? Abi.NULL : 0);
    int valueFrom = size();
    if (state != null) {
      putBytes(state);
    }
    endValue(valueFrom);
  }

  /** A copy of the last frame's value, if that frame is a state. */
  byte[] lastState() {
    return Arrays.copyOfRange(array(), frameStart + Abi.HEADER_SIZE, complete);
  }

  void timer(int tag, TimeDomain domain, long time, byte[] timerTag) {
    begin(tag, Abi.TIME);
    putLong(time);
    int valueFrom = size();
    putByte(domain == TimeDomain.EVENT_TIME ? 0 : 1);
    putBytes(timerTag);
    endValue(valueFrom);
  }

  /** Copies an input frame, less the field that says which input it answers. */
  void copy(byte[] frames, int from, int to) {
    begin(frames[from], frames[from + 1]);
    truncate(frameStart + Abi.KEY_LENGTH_AT);
    putBytes(frames, from + Abi.KEY_LENGTH_AT, to);
    complete = size();
  }

  private void begin(int tag, int flags) {
    truncate(complete);
    frameStart = reserve(Abi.HEADER_SIZE);
    setInt(frameStart, tag | flags << 8 | input << 16);
    setInt(frameStart + Abi.KEY_LENGTH_AT, 0);
    setInt(frameStart + Abi.VALUE_LENGTH_AT, 0);
  }

  /** Fills in the length of the key or value that begins at {@code from}, and returns its end. */
  private int endField(int lengthAt, int from) {
    setInt(frameStart + lengthAt, size() - from);
    return size();
  }

  private void endValue(int from) {
    complete = endField(Abi.VALUE_LENGTH_AT, from);
  }

  @Override
  protected int capacityFor(long needed) {
    if (needed > limit) {
      byte[] reason = Buffer.utf8("its output passed max_output (" + limit + " bytes)");
      Host.fail(reason, reason.length);
    }
    return (int) Math.min(limit, super.capacityFor(needed));
  }
}
