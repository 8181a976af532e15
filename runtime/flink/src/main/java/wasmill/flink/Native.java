package wasmill.flink;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/**
 * The native library, whose source in runtime/flink/native describes each method. Text crosses as
 * UTF-8. This class uses nothing of Flink, since the {@link Compiler} runs without it.
 */
final class Native {
  private static boolean loaded;

  private Native() {}

  /** Loads the library from the jar, once. It is never unloaded. */
  static synchronized void load() {
    if (loaded) {
      return;
    }
    String name = System.mapLibraryName("wasmill_flink");
    try (InputStream library = Native.class.getResourceAsStream(platform() + "/" + name)) {
      if (library == null) {
        throw new WasmException(
            "this wasmill-flink.jar was not built for %s; run scripts/build-flink on such a machine"
                .formatted(platform()));
      }
      // Only this user can write to the folder, so nobody can put other code in its place.
      Path folder = Files.createTempDirectory("wasmill");
      Path file = folder.resolve(name);
      try {
        Files.copy(library, file);
        System.load(file.toAbsolutePath().toString());
        pin();
      } finally {
        Files.deleteIfExists(file);
        Files.delete(folder);
      }
    } catch (IOException | UnsatisfiedLinkError e) {
      throw new WasmException(
          "cannot load Wasmill's native library through java.io.tmpdir (%s): %s"
              .formatted(System.getProperty("java.io.tmpdir"), e),
          e);
    }
    loaded = true;
  }

  /** As scripts/build-flink spells it. */
  private static String platform() {
    String system = System.getProperty("os.name").toLowerCase(Locale.ROOT);
    String machine = System.getProperty("os.arch").replace("amd64", "x86_64");
    return (system.startsWith("mac") ? "darwin" : system) + "-" + machine;
  }

  private static native void pin();

  static native boolean serveCompile();

  static native byte[] manifest(byte[] wasm, byte[] settings);

  static native long open(byte[] wasm, byte[] settings, byte[][] files);

  static native byte[] call(long handle, int op, byte[] frames, short[] slots, int[] sizes);

  static native byte[] logs(long handle);

  static native byte[] close(long handle);

  static native byte[] fault(byte[] frame);

  static native byte[] redact(byte[] message, byte[] secret);
}
