package wasmill.udf.runtime;

import wasmill.udf.ListState;
import wasmill.udf.codec.Buffer;

/** A named list. */
record HostListState<T>(StateChannel channel) implements ListState<T> {
  @Override
  public Iterable<T> range(long from, long to) {
    checkRange(from, to);
    return () ->
        new PageIterator<T>() {
          // Items that the loop appends are left out, so that it ends.
          private final long end = Math.min(to, size());
          private long position = from;

          @Override
          byte[] fetch(int most) {
            if (position >= end) {
              return new byte[0];
            }
            Buffer body = channel.begin(StateChannel.RANGE);
            body.putLong(position);
            body.putInt((int) Math.min(most, end - position));
            return channel.sendForPage();
          }

          @Override
          @SuppressWarnings("unchecked") // The build has chosen the codec by T.
          T read() {
            position++;
            return (T) field(channel.valueCodec);
          }
        };
  }

  @Override
  public long size() {
    return channel.count();
  }

  @Override
  public void add(T value) {
    channel.begin(StateChannel.APPEND);
    channel.putValue(value);
    channel.send();
  }

  @Override
  public void trim(long from, long to) {
    checkRange(from, to);
    Buffer body = channel.begin(StateChannel.TRIM);
    body.putLong(from);
    body.putLong(to);
    channel.send();
  }

  @Override
  public void clear() {
    channel.clear();
  }

  @Override
  public ListState<T> other() {
    return new HostListState<>(channel.other());
  }

  private static void checkRange(long from, long to) {
    if (from < 0 || to < from) {
      throw new IndexOutOfBoundsException("there is no range from " + from + " to " + to);
    }
  }
}
