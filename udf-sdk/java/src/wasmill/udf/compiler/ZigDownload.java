package wasmill.udf.compiler;

import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URI;
import java.net.URLConnection;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Collections;
import java.util.HexFormat;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** Fetches Zig from PyPI, where its makers publish it as a zip file. */
final class ZigDownload {
  private static final String VERSION = "0.17.1";
  private static final int TIMEOUT_MILLIS = 120_000;

  private record Wheel(String folder, String platform, String sha256) {}

  private static final Map<String, Wheel> WHEELS =
      Map.of(
          "Linux amd64",
              new Wheel(
                  "59/e3/2a34676370a11c36b7cd04ffb2439c1089c0530cf4b01408c77cf7f8d9c3",
                  "manylinux_2_12_x86_64.manylinux2010_x86_64.musllinux_1_1_x86_64",
                  "ea6cc5d87b033cf0aedfbc8f9549a908cae6c50ac31f1698188fa48a74524b54"),
          "Linux aarch64",
              new Wheel(
                  "91/72/bb7c4f098ba3e535fa2ebefd9f26327ba63fb0672562959255cb5dd37aff",
                  "manylinux_2_17_aarch64.manylinux2014_aarch64.musllinux_1_1_aarch64",
                  "b7c5f02fccd40f89b999ee16a1f5ddced56e6182370f8affe494bcf8a28cf07e"),
          "Mac OS X x86_64",
              new Wheel(
                  "17/f6/f4dfc8cf0e510980fda251a8edf99823b9446f5d7a2a6a24801e55e09c28",
                  "macosx_13_0_x86_64",
                  "4e0b4b9c02b8d0d220e9948010f860b62ff11d96abb39762eca5fa2ef3f7bc97"),
          "Mac OS X aarch64",
              new Wheel(
                  "ea/e1/4a9a97324fcf2d292c14a2e0121ea0df86c01d0c307ea24fa35aebaccd15",
                  "macosx_13_0_arm64",
                  "09953b6af7f64168b915180a42774f520f92d86ef6331b28e33915c7e1f0bb23"));

  private ZigDownload() {}

  /** Returns the program, which it fetches into {@code tools} unless it is there. */
  static Path install(Path tools) throws IOException {
    Path home = tools.resolve("zig-" + VERSION);
    Path complete = home.resolve("complete");
    try (FileChannel lock =
        FileChannel.open(
            tools.resolve("zig-" + VERSION + ".lock"),
            StandardOpenOption.CREATE,
            StandardOpenOption.WRITE)) {
      lock.lock();
      if (!Files.exists(complete)) {
        Main.log("fetching Zig " + VERSION + ", the C compiler, into " + home);
        Path wheel = Files.createDirectories(home).resolve("wheel.zip");
        download(wheel);
        unpack(wheel, home);
        Files.delete(wheel);
        Files.createFile(complete);
      }
    }
    return home.resolve("ziglang/zig");
  }

  private static void download(Path file) {
    String machine = System.getProperty("os.name") + " " + System.getProperty("os.arch");
    Wheel wheel = WHEELS.get(machine);
    if (wheel == null) {
      throw unfetched("there is no build for " + machine);
    }
    URI address =
        URI.create(
            "https://files.pythonhosted.org/packages/%s/ziglang-%s-py3-none-%s.whl"
                .formatted(wheel.folder, VERSION, wheel.platform));
    try {
      URLConnection connection = open(address);
      connection.setConnectTimeout(TIMEOUT_MILLIS);
      connection.setReadTimeout(TIMEOUT_MILLIS);
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      try (InputStream in = new DigestInputStream(connection.getInputStream(), digest)) {
        Files.copy(in, file, StandardCopyOption.REPLACE_EXISTING);
      }
      if (!HexFormat.of().formatHex(digest.digest()).equals(wheel.sha256)) {
        throw unfetched(address + " has the wrong SHA-256");
      }
    } catch (IOException | NoSuchAlgorithmException | IllegalArgumentException e) {
      throw unfetched(address + ": " + e);
    }
  }

  /** Java reads its own proxy settings, but not the variable that other tools go by. */
  private static URLConnection open(URI address) throws IOException {
    String variable = System.getenv().getOrDefault("https_proxy", System.getenv("HTTPS_PROXY"));
    if (variable == null || variable.isEmpty() || System.getProperty("https.proxyHost") != null) {
      return address.toURL().openConnection();
    }
    URI proxy = URI.create(variable.contains("://") ? variable : "http://" + variable);
    int port = proxy.getPort() < 0 ? 80 : proxy.getPort();
    return address
        .toURL()
        .openConnection(new Proxy(Proxy.Type.HTTP, new InetSocketAddress(proxy.getHost(), port)));
  }

  /** The checksum vouches for the entries' names. */
  private static void unpack(Path wheel, Path home) throws IOException {
    try (ZipFile zip = new ZipFile(wheel.toFile())) {
      for (ZipEntry entry : Collections.list(zip.entries())) {
        if (!entry.isDirectory()) {
          Path file = home.resolve(entry.getName());
          Files.createDirectories(file.getParent());
          try (InputStream in = zip.getInputStream(entry)) {
            Files.copy(in, file, StandardCopyOption.REPLACE_EXISTING);
          }
        }
      }
    }
    if (!home.resolve("ziglang/zig").toFile().setExecutable(true)) {
      throw unfetched("it cannot be made executable");
    }
  }

  private static BuildException unfetched(String why) {
    return new BuildException(
        "this project needs Zig "
            + VERSION
            + ", which cannot be fetched: "
            + why
            + "\n"
            + "help: install it from https://ziglang.org/download/, so that `zig` is on the"
            + " PATH");
  }
}
