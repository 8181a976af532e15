package wasmill.udf.runtime;

import wasmill.udf.ValueState;
import wasmill.udf.codec.Buffer;
import wasmill.udf.codec.Codec;

/** The state that comes with a run. It stays encoded, so each read gives a copy. */
final class PlainState<T> implements ValueState<T> {
  private final Runner runner;
  private final Codec codec;
  private final Buffer scratch = new Buffer();
  private byte[] committed;
  private byte[] current;
  private boolean isWritten;

  PlainState(Runner runner, Codec codec) {
    this.runner = runner;
    this.codec = codec;
  }

  void load(byte[] state) {
    committed = state;
    rollBack();
  }

  /** Tells the host what the event at hand has written. */
  void commit(Reply reply) {
    if (isWritten) {
      reply.state(current);
      load(current);
    }
  }

  void rollBack() {
    current = committed;
    isWritten = false;
  }

  @Override
  @SuppressWarnings("unchecked") // The build has chosen the codec by T.
  public T value() {
    runner.record();
    return current == null ? null : (T) codec.decode(current, 0, current.length);
  }

  @Override
  public void update(T value) {
    runner.record();
    scratch.truncate(0);
    if (value != null) {
      codec.encode(value, scratch);
    }
    current = value == null ? null : scratch.toArray();
    isWritten = true;
  }

  @Override
  public void clear() {
    update(null);
  }

  @Override
  public ValueState<T> other() {
    throw new IllegalStateException("only an aggregate's merge has another state");
  }
}
