package org.teavm.classlib.java.util.concurrent.atomic;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** {@code AtomicReferenceArray}, which TeaVM lacks, for one thread. */
public class TAtomicReferenceArray<E> {
  private final List<E> items;

  public TAtomicReferenceArray(int length) {
    items = new ArrayList<>(Collections.nCopies(length, null));
  }

  public int length() {
    return items.size();
  }

  public E get(int index) {
    return items.get(index);
  }

  public void set(int index, E value) {
    items.set(index, value);
  }

  public void lazySet(int index, E value) {
    items.set(index, value);
  }

  public E getAndSet(int index, E value) {
    return items.set(index, value);
  }

  public boolean compareAndSet(int index, E expected, E value) {
    boolean isExpected = items.get(index) == expected;
    if (isExpected) {
      items.set(index, value);
    }
    return isExpected;
  }
}
