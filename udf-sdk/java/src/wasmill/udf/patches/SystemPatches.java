package wasmill.udf.patches;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import org.teavm.classlib.impl.console.Console;
import org.teavm.runtime.ExceptionHandling;
import org.teavm.runtime.fs.VirtualFileSystem;
import org.teavm.runtime.fs.VirtualFileSystemProvider;
import wasmill.udf.Log;
import wasmill.udf.codec.Buffer;
import wasmill.udf.runtime.Host;

/** The log, threads, files and memory, as a module has them. */
public final class SystemPatches {
  private SystemPatches() {}

  @Patch(Log.class)
  static void write(int level, String message) {
    byte[] text = Buffer.utf8(String.valueOf(message));
    Host.log(level, text, text.length);
  }

  @Patch(Console.class)
  static void writeStdout(byte[] bytes, int offset, int length) {
    Libc.write(1, bytes, offset, length);
  }

  @Patch(Console.class)
  static void writeStderr(byte[] bytes, int offset, int length) {
    Libc.write(2, bytes, offset, length);
  }

  @Patch(VirtualFileSystemProvider.class)
  static VirtualFileSystem getInstance() {
    return new NoFileSystem();
  }

  @Patch(System.class)
  static String getTempDir() {
    return "/tmp";
  }

  @Patch(System.class)
  static String getHomeDir() {
    return "/";
  }

  @Patch(value = Thread.class, instance = true)
  static void start(Thread thread) {
    throw new UnsupportedOperationException("a function has only one thread");
  }

  @Patch(value = Object.class, instance = true)
  static void wait(Object monitor, long millis, int nanos) {
    throw new UnsupportedOperationException("a function has only one thread");
  }

  @Patch(Thread.class)
  static void sleep(long millis) {
    Libc.sleep(millis);
  }

  @Patch(Thread.class)
  static void yield() {}

  // With one thread, `synchronized` has nothing to do.

  @Patch(Object.class)
  static void monitorEnterSync(Object monitor) {}

  @Patch(Object.class)
  static void monitorExitSync(Object monitor) {}

  @Patch(value = Object.class, instance = true)
  static void notify(Object monitor) {}

  @Patch(value = Object.class, instance = true)
  static void notifyAll(Object monitor) {}

  /** TeaVM's own checks overflow, and throw another exception. */
  @Patch(value = System.class, precondition = true)
  static void arraycopy(Object source, int from, Object target, int to, int length) {
    if ((from | to | length) < 0
        || length > Array.getLength(source) - from
        || length > Array.getLength(target) - to) {
      throw new ArrayIndexOutOfBoundsException();
    }
  }

  /** What TeaVM calls in place of {@code arraycopy}, where it knows that the types fit. */
  @Patch(System.class)
  static void fastArraycopy(Object source, int from, Object target, int to, int length) {
    Intrinsics.copyItems(source, from, target, to, length);
  }

  // TeaVM makes these three where the collector does not see them, and may lose them half made.

  @Patch(value = ExceptionHandling.class, precondition = true)
  static void throwNullPointerException() {
    throw new NullPointerException();
  }

  @Patch(value = ExceptionHandling.class, precondition = true)
  static void throwArrayIndexOutOfBoundsException() {
    throw new ArrayIndexOutOfBoundsException();
  }

  @Patch(value = ExceptionHandling.class, precondition = true)
  static void throwClassCastException() {
    throw new ClassCastException();
  }

  /** TeaVM never frees a direct buffer. */
  @Patch(ByteBuffer.class)
  static ByteBuffer allocateDirect(int capacity) {
    return ByteBuffer.allocate(capacity);
  }

  @Patch(value = Runtime.class, instance = true)
  static int availableProcessors(Runtime runtime) {
    return 1;
  }

  @Patch(value = Runtime.class, instance = true)
  static long totalMemory(Runtime runtime) {
    return Libc.heapSize();
  }
}
