package wasmill.udf.compiler;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import org.teavm.model.emit.ValueEmitter;
import wasmill.udf.codec.AnyCodec;
import wasmill.udf.codec.Codec;
import wasmill.udf.codec.Codecs;
import wasmill.udf.codec.JsonCodec;
import wasmill.udf.codec.JsonContainers;
import wasmill.udf.codec.JsonScalars;
import wasmill.udf.codec.ObjectCodec;

/** Emits the expression that makes the codec of a type. */
record CodecEmitter(Emitter emitter, ObjectTypes objects) {
  /** A type that is not kept as JSON, and its factory in {@link Codecs}. */
  record Native(String valueType, String factory) {}

  static final Map<Class<?>, Native> NATIVE_TYPES =
      Map.of(
          String.class, new Native("text", "text"),
          byte[].class, new Native("bytes", "bytes"),
          Long.class, new Native("i64", "int64"),
          Integer.class, new Native("i64", "int32"),
          Double.class, new Native("f64", "float64"));

  /** The factories in {@link JsonScalars}. */
  private static final Map<Class<?>, String> SCALARS =
      Map.ofEntries(
          Map.entry(String.class, "string"),
          Map.entry(Boolean.class, "bool"),
          Map.entry(Long.class, "int64"),
          Map.entry(Integer.class, "int32"),
          Map.entry(Short.class, "int16"),
          Map.entry(Byte.class, "int8"),
          Map.entry(Double.class, "float64"),
          Map.entry(Float.class, "float32"),
          Map.entry(BigInteger.class, "bigInteger"),
          Map.entry(BigDecimal.class, "bigDecimal"),
          Map.entry(Instant.class, "instant"),
          Map.entry(LocalDate.class, "localDate"),
          Map.entry(LocalDateTime.class, "localDateTime"),
          Map.entry(Duration.class, "duration"),
          Map.entry(UUID.class, "uuid"),
          Map.entry(byte[].class, "base64"));

  /** The factories in {@link JsonContainers}, by what they make. The first that fits is taken. */
  private static final List<Map.Entry<Class<?>, String>> CONTAINERS =
      List.of(
          Map.entry(int[].class, "intArray"),
          Map.entry(long[].class, "longArray"),
          Map.entry(double[].class, "doubleArray"),
          Map.entry(ArrayList.class, "list"),
          Map.entry(LinkedHashSet.class, "set"),
          Map.entry(TreeSet.class, "sortedSet"),
          Map.entry(ArrayDeque.class, "deque"),
          Map.entry(LinkedList.class, "linkedList"),
          Map.entry(LinkedHashMap.class, "map"),
          Map.entry(TreeMap.class, "sortedMap"));

  /** A {@link Codec}, or null for no type. */
  ValueEmitter value(JavaType type) {
    if (type == null) {
      return emitter.program.constantNull(Codec.class);
    } else if (type.raw() == Optional.class) {
      return emitter.call(Codecs.class, "optional", value(type.argument(0).withNullable(false)));
    }
    Native direct = NATIVE_TYPES.get(type.raw());
    ValueEmitter codec =
        direct != null
            ? emitter.call(Codecs.class, direct.factory())
            : emitter.call(Codecs.class, "json", json(type));
    return type.nullable() ? emitter.call(Codecs.class, "nullable", codec) : codec;
  }

  /** A {@link JsonCodec}. */
  ValueEmitter json(JavaType type) {
    if (type.raw() == Optional.class) {
      return emitter.call(JsonContainers.class, "optional", nonNullJson(type.argument(0)));
    }
    ValueEmitter codec = nonNullJson(type);
    return type.nullable() ? emitter.call(JsonContainers.class, "nullable", codec) : codec;
  }

  private ValueEmitter nonNullJson(JavaType type) {
    Class<?> raw = type.raw();
    if (raw == Object.class) {
      return emitter.call(AnyCodec.class, "create");
    } else if (SCALARS.containsKey(raw)) {
      return emitter.call(JsonScalars.class, SCALARS.get(raw));
    } else if (raw.isEnum()) {
      return emitter.call(JsonScalars.class, "enumeration", emitter.call(raw, "values"));
    } else if (Object[].class.isAssignableFrom(raw)) {
      return emitter.call(
          JsonContainers.class,
          "array",
          json(type.argument(0)),
          emitter.array(raw.getComponentType(), List.of()));
    } else if (raw.isArray()
        || Iterable.class.isAssignableFrom(raw)
        || Map.class.isAssignableFrom(raw)) {
      for (Map.Entry<Class<?>, String> container : CONTAINERS) {
        if (raw.isAssignableFrom(container.getKey())) {
          return container(container.getValue(), type);
        }
      }
    }
    return emitter.call(ObjectCodec.class, "of", emitter.program.constant(objects.data(type)));
  }

  private ValueEmitter container(String factory, JavaType type) {
    if (type.raw().isArray()) {
      return emitter.call(JsonContainers.class, factory);
    } else if (!Map.class.isAssignableFrom(type.raw())) {
      return emitter.call(JsonContainers.class, factory, json(type.argument(0)));
    }
    Class<?> key = type.argument(0).raw();
    if (key != String.class && key != Long.class && key != Integer.class && !key.isEnum()) {
      throw new BuildException(
          "in JSON, a map's key is a String, a Long, an Integer or an enum, not a "
              + key.getName());
    }
    ValueEmitter keyCodec =
        key == String.class
            ? emitter.program.constantNull(JsonCodec.class)
            : nonNullJson(type.argument(0));
    return emitter.call(JsonContainers.class, factory, keyCodec, json(type.argument(1)));
  }
}
