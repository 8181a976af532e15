package org.teavm.classlib.java.util.concurrent.locks;

/** {@code ReentrantLock}, which TeaVM lacks. With one thread it only counts. */
public class TReentrantLock implements TLock {
  private int holds;

  public TReentrantLock() {}

  public TReentrantLock(boolean isFair) {}

  @Override
  public void lock() {
    holds++;
  }

  @Override
  public boolean tryLock() {
    lock();
    return true;
  }

  @Override
  public void unlock() {
    if (holds == 0) {
      throw new IllegalMonitorStateException();
    }
    holds--;
  }

  public boolean isHeldByCurrentThread() {
    return holds > 0;
  }
}
