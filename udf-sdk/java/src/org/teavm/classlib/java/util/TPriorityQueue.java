package org.teavm.classlib.java.util;

import java.util.AbstractQueue;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.SortedSet;

/** {@code java.util.PriorityQueue}. TeaVM's loses its order when an item is removed from inside. */
public class TPriorityQueue<E> extends AbstractQueue<E> {
  /** A binary heap: no item is less than the one at half its position. */
  private final List<E> heap = new ArrayList<>();

  private final Comparator<? super E> comparator;

  public TPriorityQueue() {
    this(0, null);
  }

  public TPriorityQueue(int capacity) {
    this(capacity, null);
  }

  public TPriorityQueue(Comparator<? super E> comparator) {
    this(0, comparator);
  }

  public TPriorityQueue(int capacity, Comparator<? super E> comparator) {
    this.comparator = comparator;
  }

  @SuppressWarnings("unchecked") // A comparator of a subtype only ever gets these items.
  public TPriorityQueue(Collection<? extends E> items) {
    this(
        0,
        (Comparator<? super E>)
            (items instanceof TPriorityQueue<?> queue
                ? queue.comparator
                : items instanceof SortedSet<?> set ? set.comparator() : null));
    items.forEach(this::insert);
  }

  public TPriorityQueue(TPriorityQueue<? extends E> items) {
    this((Collection<? extends E>) items);
  }

  public TPriorityQueue(SortedSet<? extends E> items) {
    this((Collection<? extends E>) items);
  }

  public Comparator<? super E> comparator() {
    return comparator;
  }

  @Override
  public int size() {
    return heap.size();
  }

  @Override
  public boolean offer(E item) {
    insert(item);
    return true;
  }

  private void insert(E item) {
    heap.add(Objects.requireNonNull(item));
    siftUp(heap.size() - 1);
  }

  @Override
  public E peek() {
    return heap.isEmpty() ? null : heap.get(0);
  }

  @Override
  public E poll() {
    E least = peek();
    removeAt(least == null ? -1 : 0);
    return least;
  }

  @Override
  public boolean remove(Object item) {
    return removeAt(heap.indexOf(item));
  }

  /** Goes over a copy, since a removal moves other items. */
  @Override
  public Iterator<E> iterator() {
    Iterator<E> items = new ArrayList<>(heap).iterator();
    return new Iterator<>() {
      private E last;

      @Override
      public boolean hasNext() {
        return items.hasNext();
      }

      @Override
      public E next() {
        last = items.next();
        return last;
      }

      @Override
      public void remove() {
        int at = heap.size() - 1;
        while (at >= 0 && heap.get(at) != last) {
          at--;
        }
        last = null;
        if (!removeAt(at)) {
          throw new IllegalStateException();
        }
      }
    };
  }

  private boolean removeAt(int at) {
    if (at < 0) {
      return false;
    }
    E last = heap.remove(heap.size() - 1);
    if (at < heap.size()) {
      heap.set(at, last);
      siftUp(siftDown(at));
    }
    return true;
  }

  private void siftUp(int at) {
    for (; at > 0 && isLess(at, (at - 1) / 2); at = (at - 1) / 2) {
      Collections.swap(heap, at, (at - 1) / 2);
    }
  }

  private int siftDown(int at) {
    for (int child = 2 * at + 1; child < heap.size(); at = child, child = 2 * at + 1) {
      child += child + 1 < heap.size() && isLess(child + 1, child) ? 1 : 0;
      if (!isLess(child, at)) {
        break;
      }
      Collections.swap(heap, at, child);
    }
    return at;
  }

  @SuppressWarnings("unchecked") // Without a comparator, the items must be comparable.
  private boolean isLess(int first, int second) {
    E item = heap.get(first);
    E other = heap.get(second);
    return (comparator != null
            ? comparator.compare(item, other)
            : ((Comparable<? super E>) item).compareTo(other))
        < 0;
  }
}
