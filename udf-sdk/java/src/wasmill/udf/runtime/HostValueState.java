package wasmill.udf.runtime;

import wasmill.udf.ValueState;

/** A named value. */
record HostValueState<T>(StateChannel channel) implements ValueState<T> {
  @Override
  @SuppressWarnings("unchecked") // The build has chosen the codec by T.
  public T value() {
    channel.begin(StateChannel.GET);
    return (T) channel.sendForValue();
  }

  @Override
  public void update(T value) {
    if (value == null) {
      clear();
      return;
    }
    channel.begin(StateChannel.PUT).putInt(0);
    channel.putValue(value);
    channel.send();
  }

  @Override
  public void clear() {
    channel.clear();
  }

  @Override
  public ValueState<T> other() {
    return new HostValueState<>(channel.other());
  }
}
