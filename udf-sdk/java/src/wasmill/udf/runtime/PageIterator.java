package wasmill.udf.runtime;

import java.util.Iterator;
import java.util.NoSuchElementException;
import wasmill.udf.codec.Bytes;
import wasmill.udf.codec.Codec;

/** Iterates over a list or a map a page at a time, and fetches its page again after a write. */
abstract class PageIterator<T> implements Iterator<T> {
  private static final int MAX_PAGE_ITEMS = 4096;

  private byte[] page = new byte[0];
  private int at;
  private long writes = -1;
  private int pageItems;

  /** Returns up to so many of the items after those that {@link #read} has had. */
  abstract byte[] fetch(int most);

  /** Reads an item by calls to {@link #field}. */
  abstract T read();

  final Object field(Codec codec) {
    int from = at + 4;
    at = from + Bytes.getInt(page, at);
    return codec.decode(page, from, at);
  }

  @Override
  public final boolean hasNext() {
    boolean isStale = writes != StateChannel.writes();
    if (isStale || at == page.length && at > 0) {
      // Pages start small, for the loop that stops early or writes as it goes.
      pageItems = isStale ? 4 : Math.min(4 * pageItems, MAX_PAGE_ITEMS);
      page = fetch(pageItems);
      at = 0;
      writes = StateChannel.writes();
    }
    return at < page.length;
  }

  @Override
  public final T next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    return read();
  }
}
