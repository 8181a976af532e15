package wasmill.udf.runtime;

import java.util.Arrays;
import java.util.Objects;
import wasmill.udf.codec.Buffer;
import wasmill.udf.codec.Bytes;
import wasmill.udf.codec.Codec;

/** Makes requests to the host on one named state. */
final class StateChannel {
  static final int GET = 0;
  static final int PUT = 1;
  static final int REMOVE = 2;
  static final int COUNT = 3;
  static final int CLEAR = 4;
  static final int APPEND = 5;
  static final int RANGE = 6;
  static final int TRIM = 7;
  static final int SCAN = 8;

  /** Added to a state's index, for the state of the accumulator that is being merged. */
  private static final int OTHER = 128;

  private static final Buffer REQUEST = new Buffer();
  private static byte[] answer = new byte[256];

  /** Counts the writes to all states, so that an iterator can tell that its page is stale. */
  private static long writes;

  final Codec keyCodec;
  final Codec valueCodec;
  private final Runner runner;
  private final int index;
  private final Binding.Named state;

  StateChannel(Runner runner, int index, Binding.Named state) {
    this.runner = runner;
    this.index = index;
    this.state = state;
    keyCodec = state.key();
    valueCodec = state.value();
  }

  static long writes() {
    return writes;
  }

  StateChannel other() {
    if (runner.record().tag() != Abi.MERGE) {
      throw new IllegalStateException("only an aggregate's merge has another state");
    }
    return new StateChannel(runner, index | OTHER, state);
  }

  /** Starts a request, and returns the buffer for its body. */
  Buffer begin(int code) {
    REQUEST.truncate(0);
    REQUEST.putInt(code | index << 8 | runner.record().index() << 16);
    if (code != GET && code != COUNT && code != RANGE && code != SCAN) {
      writes++;
    }
    return REQUEST;
  }

  /** Sends the request, and returns the length of its answer. */
  int send() {
    int length = Host.state(REQUEST.array(), REQUEST.size(), answer, answer.length);
    if (length > answer.length) {
      answer = new byte[length];
      Host.state(REQUEST.array(), 0, answer, length);
    }
    return length;
  }

  /** Sends a {@code GET}, and returns the value or null. */
  Object sendForValue() {
    int length = send();
    return length == 0 ? null : valueCodec.decode(answer, 1, length);
  }

  /** Sends a {@code RANGE} or a {@code SCAN}, and returns a copy of the answer. */
  byte[] sendForPage() {
    int length = send();
    return Arrays.copyOf(answer, length);
  }

  void putValue(Object value) {
    valueCodec.encode(Objects.requireNonNull(value, "a state cannot hold null"), REQUEST);
  }

  long count() {
    begin(COUNT);
    send();
    return Bytes.getLong(answer, 0);
  }

  void clear() {
    begin(CLEAR);
    send();
  }
}
