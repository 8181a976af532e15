package wasmill.udf.compiler;

import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import wasmill.udf.codec.AnyCodec;
import wasmill.udf.codec.Buffer;
import wasmill.udf.codec.JsonWriter;

/** Writes the JSON that tells the host of a module's functions. */
final class Manifest {
  private Manifest() {}

  static byte[] of(ModuleModel module) {
    Map<String, Object> manifest = new LinkedHashMap<>();
    manifest.put("abi", 1);
    manifest.put("functions", module.functions().stream().map(Manifest::function).toList());
    return toJson(manifest);
  }

  static String quote(String text) {
    return new String(toJson(text), StandardCharsets.UTF_8);
  }

  private static byte[] toJson(Object value) {
    Buffer json = new Buffer();
    new JsonWriter().writeDocument(AnyCodec.create(), value, json);
    return json.toArray();
  }

  private static Map<String, Object> function(FunctionModel function) {
    Map<String, Object> json = new LinkedHashMap<>();
    List<String> inputs = function.inputs.stream().map(Manifest::valueType).toList();
    json.put("name", function.name);
    json.put("kind", function.kind.abiName);
    json.put("input", commonType(Set.copyOf(inputs)));
    if (inputs.size() > 1) {
      json.put("inputs", inputs);
    }
    json.put("output", valueType(function.output));
    json.put("outputs", function.sideOutputs.values().stream().map(Manifest::named).toList());
    if (function.kind == FunctionKind.AGGREGATE || function.kind.isKeyedProcess()) {
      json.put("state", function.state == null ? "bytes" : valueType(function.state));
      json.put(
          "states", function.namedStates.values().stream().map(it -> state(function, it)).toList());
    }
    IntStream migrated =
        function.migrations.stream().mapToInt(FunctionModel.Migration::fromVersion);
    json.put("state_version", function.settings.stateVersion());
    json.put(
        "migrates_from",
        IntStream.concat(migrated, IntStream.of(function.settings.migratesFrom()))
            .distinct()
            .boxed()
            .toList());
    json.put("associative", function.settings.associative());
    json.put("merge", function.hasMerge());
    return json;
  }

  private static Map<String, Object> named(FunctionModel.Named named) {
    return new TreeMap<>(Map.of("name", named.name(), "type", valueType(named.value())));
  }

  private static Map<String, Object> state(FunctionModel function, FunctionModel.Named state) {
    Map<String, Object> json = named(state);
    json.put("kind", state.kind());
    if (state.key() != null) {
      json.put("key", valueType(state.key()));
    }
    json.put(
        "migrates", function.migrations.stream().anyMatch(it -> it.state().equals(state.name())));
    return json;
  }

  private static String commonType(Set<String> types) {
    if (types.size() == 1) {
      return types.iterator().next();
    }
    return types.equals(Set.of("text", "json")) ? "text" : "bytes";
  }

  private static String valueType(JavaType type) {
    if (type.raw() == Optional.class) {
      return valueType(type.argument(0));
    }
    CodecEmitter.Native direct = CodecEmitter.NATIVE_TYPES.get(type.raw());
    return direct == null ? "json" : direct.valueType();
  }
}
