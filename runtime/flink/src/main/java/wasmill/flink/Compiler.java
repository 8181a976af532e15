package wasmill.flink;

import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.CodeSource;
import java.util.List;

/**
 * Compiles a module in a small JVM of its own. Compiling has no bound on time or memory, and only a
 * process can be stopped.
 */
final class Compiler {
  private Compiler() {}

  public static void main(String[] arguments) {
    Native.load();
    System.exit(Native.serveCompile() ? 0 : 1);
  }

  /** The command that runs {@link #main}. It is empty, for a thread, if the jar is no file. */
  static List<String> command() {
    CodeSource jar = Compiler.class.getProtectionDomain().getCodeSource();
    if (jar == null
        || jar.getLocation() == null
        || !"file".equals(jar.getLocation().getProtocol())) {
      return List.of();
    }
    try {
      return List.of(
          Path.of(System.getProperty("java.home"), "bin", "java").toString(),
          "-Xmx32m",
          "-XX:+UseSerialGC",
          "-XX:TieredStopAtLevel=1",
          "-XX:-UsePerfData",
          // Standard output carries the machine code.
          "-Xlog:disable",
          "-XX:+DisplayVMOutputToStderr",
          "-Djava.io.tmpdir=" + System.getProperty("java.io.tmpdir"),
          "-cp",
          Path.of(jar.getLocation().toURI()).toString(),
          Compiler.class.getName());
    } catch (URISyntaxException e) {
      return List.of();
    }
  }

  /** The compile cache of the {@code wasmill} program, or a temporary one where that cannot be. */
  static Path cache() {
    Path cache = Path.of(System.getProperty("user.home"), ".cache", "wasmill");
    if (isSet("WASMILL_HOME")) {
      cache = Path.of(System.getenv("WASMILL_HOME"), "cache");
    } else if (isSet("XDG_CACHE_HOME")) {
      cache = Path.of(System.getenv("XDG_CACHE_HOME"), "wasmill");
    } else if (isSet("HOME")) {
      cache = Path.of(System.getenv("HOME"), ".cache", "wasmill");
    }
    String temporary = "wasmill-cache-" + System.getProperty("user.name");
    return isUsable(cache) ? cache : Path.of(System.getProperty("java.io.tmpdir"), temporary);
  }

  private static boolean isSet(String variable) {
    return !System.getenv().getOrDefault(variable, "").isEmpty();
  }

  private static boolean isUsable(Path folder) {
    try {
      if (!Files.isDirectory(folder)) {
        var mode = PosixFilePermissions.fromString("rwx------");
        Files.createDirectories(folder, PosixFilePermissions.asFileAttribute(mode));
      }
      return Files.isWritable(folder);
    } catch (IOException e) {
      return false;
    }
  }
}
