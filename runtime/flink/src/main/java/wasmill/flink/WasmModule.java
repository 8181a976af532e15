package wasmill.flink;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.TreeMap;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * A Wasmill module with its limits and files. It is immutable, and travels to the cluster inside
 * the job.
 */
public final class WasmModule implements Serializable {
  private static final long serialVersionUID = 1L;

  final String name;
  final WasmLimits limits;
  private final byte[] wasm;
  private final String hash;
  private final LinkedHashMap<String, Signature> functions = new LinkedHashMap<>();
  private final TreeMap<String, byte[]> files = new TreeMap<>();

  private WasmModule(String name, byte[] wasm, WasmLimits limits) {
    this.name = requireNonNull(name);
    this.limits = requireNonNull(limits);
    this.wasm = wasm;
    this.hash = sha256(wasm);
    Native.load();
    byte[] manifest = Native.manifest(wasm, settings().toString().getBytes(UTF_8));
    for (JsonNode function : Json.parse(manifest).get("functions")) {
      functions.put(function.get("name").asText(), Signature.parse(function));
    }
  }

  private WasmModule(WasmModule other) {
    name = other.name;
    limits = other.limits;
    wasm = other.wasm;
    hash = other.hash;
    functions.putAll(other.functions);
    files.putAll(other.files);
  }

  /** The same as {@link #load(Path, WasmLimits)}, with the default limits. */
  public static WasmModule load(Path file) throws IOException {
    return load(file, WasmLimits.defaults());
  }

  /**
   * Reads and checks a module. Its name is the file's, less {@code .wasm}.
   *
   * @throws WasmException if it is no Wasmill module, or passes a limit
   */
  public static WasmModule load(Path file, WasmLimits limits) throws IOException {
    try (InputStream in = Files.newInputStream(file)) {
      // One byte more is enough to refuse it.
      byte[] wasm = in.readNBytes(limits.maxSize() + 1);
      return new WasmModule(file.getFileName().toString().replaceAll("\\.wasm$", ""), wasm, limits);
    }
  }

  /**
   * Checks a module, which errors will call {@code name}.
   *
   * @throws WasmException if it is no Wasmill module, or passes a limit
   */
  public static WasmModule of(String name, byte[] wasm, WasmLimits limits) {
    return new WasmModule(name, wasm.clone(), limits);
  }

  /** The same module with one more named file for its {@code open}, such as a lookup table. */
  public WasmModule withFile(String name, byte[] bytes) {
    WasmModule module = new WasmModule(this);
    module.files.put(name, bytes.clone());
    return module;
  }

  /**
   * One of its functions.
   *
   * @throws WasmException if it has none of this name
   */
  public WasmFunction function(String name) {
    Signature signature = functions.get(name);
    if (signature == null) {
      throw new WasmException(
          "module `%s` has no function `%s`; it has: %s"
              .formatted(this.name, name, String.join(", ", functions.keySet())));
    }
    return new WasmFunction(this, signature, "{}", true);
  }

  /** Returns a handle for {@link Native#call}. */
  long open(String function, String config) {
    ObjectNode settings = settings().put("function", function).put("config", config);
    settings.put("max_record", limits.maxRecord());
    files.keySet().forEach(settings.putArray("files")::add);
    Native.load();
    return Native.open(
        wasm, settings.toString().getBytes(UTF_8), files.values().toArray(byte[][]::new));
  }

  private ObjectNode settings() {
    ObjectNode settings = Json.object().put("name", name).put("hash", hash);
    settings.put("cache", Compiler.cache().toString()).set("limits", limits.toJson());
    Compiler.command().forEach(settings.putArray("compiler")::add);
    return settings;
  }

  private static String sha256(byte[] bytes) {
    try {
      return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(bytes));
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("every Java has SHA-256", e);
    }
  }
}
