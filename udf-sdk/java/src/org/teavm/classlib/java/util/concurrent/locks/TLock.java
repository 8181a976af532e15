package org.teavm.classlib.java.util.concurrent.locks;

/** {@code java.util.concurrent.locks.Lock}, which TeaVM lacks, without what waits. */
public interface TLock {
  void lock();

  boolean tryLock();

  void unlock();
}
