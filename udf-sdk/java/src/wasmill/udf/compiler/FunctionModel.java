package wasmill.udf.compiler;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import wasmill.udf.Declaration;
import wasmill.udf.ListStateDescriptor;
import wasmill.udf.MapStateDescriptor;
import wasmill.udf.Migrate;
import wasmill.udf.OutputTag;
import wasmill.udf.PlainStateDescriptor;
import wasmill.udf.TypeHint;
import wasmill.udf.TypeInformation;
import wasmill.udf.Udf;

/** One function's settings, types and states, as its class gives them. */
final class FunctionModel {
  /** A side output or a named state. Only a map has a key. */
  record Named(String name, String kind, JavaType key, JavaType value) {}

  /** A method that converts a state, where the empty name is the plain state's. */
  record Migration(Method method, String state, int fromVersion, JavaType from, JavaType to) {}

  private static final Set<Class<?>> KEY_TYPES =
      Set.of(String.class, Long.class, Integer.class, byte[].class);

  final Class<?> type;
  final FunctionKind kind;
  final Udf settings;
  final String name;
  final List<JavaType> inputs;
  final JavaType output;
  final Map<String, Named> sideOutputs = new TreeMap<>();
  final Map<String, Named> namedStates = new TreeMap<>();
  final List<Migration> migrations = new ArrayList<>();

  /** The type of the plain state or the accumulator, or null. */
  JavaType state;

  /** A keyed process function's key. */
  Class<?> keyType;

  FunctionModel(Class<?> type, List<Declaration> declarations) {
    this.type = type;
    kind = FunctionKind.of(type);
    settings =
        (type.isAnnotationPresent(Udf.class) ? type : Defaults.class).getAnnotation(Udf.class);
    name = settings.name().isEmpty() ? snakeCase(type.getSimpleName()) : settings.name();
    inputs = IntStream.of(kind.inputs).mapToObj(this::argument).toList();
    output = argument(kind.output);
    if (kind.isKeyedProcess()) {
      keyType = requireKey(argument(0)).raw();
    } else if (kind == FunctionKind.REDUCE || kind == FunctionKind.AGGREGATE) {
      state = requireState(argument(kind == FunctionKind.REDUCE ? 0 : 1));
    }
    declarations.forEach(this::declare);
    for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
      Stream.of(owner.getDeclaredMethods())
          .filter(method -> method.isAnnotationPresent(Migrate.class) && !method.isBridge())
          .sorted(Comparator.comparing(Method::toString))
          .forEach(this::addMigration);
    }
  }

  @Udf
  private static final class Defaults {}

  private static String snakeCase(String name) {
    return name.replaceAll("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_")
        .toLowerCase(Locale.ROOT);
  }

  boolean hasMerge() {
    try {
      return kind == FunctionKind.AGGREGATE
          && type.getMethod("merge", Object.class, Object.class).getDeclaringClass() != kind.api;
    } catch (NoSuchMethodException e) {
      throw new AssertionError(e);
    }
  }

  private JavaType argument(int index) {
    return Introspector.of(type).typeArgument(type, kind.api, index);
  }

  private void declare(Declaration declaration) {
    String name = declaration.getName();
    Class<?> tag = declaration.getClass();
    JavaType value =
        declaration.getType() != null
            ? resolve(declaration.getType())
            : Introspector.of(tag).typeArgument(tag, OutputTag.class, 0);
    if (declaration instanceof OutputTag) {
      add(sideOutputs, new Named(name, "output", null, value));
    } else if (declaration instanceof PlainStateDescriptor) {
      if (!kind.isKeyedProcess() || state != null && !state.equals(value)) {
        throw new BuildException("only a keyed process function has a plain state, and only one");
      }
      state = requireState(value);
    } else if (!kind.isKeyedProcess() && kind != FunctionKind.AGGREGATE) {
      throw new BuildException(
          "it cannot have the state `"
              + name
              + "`\nhelp: make it a KeyedProcessFunction or a RichAggregateFunction");
    } else if (declaration instanceof MapStateDescriptor<?, ?> map) {
      add(
          namedStates,
          new Named(name, "map", requireKey(resolve(map.getKeyType())), requireState(value)));
    } else {
      String kind = declaration instanceof ListStateDescriptor ? "list" : "value";
      add(namedStates, new Named(name, kind, null, requireState(value)));
    }
  }

  private static void add(Map<String, Named> known, Named named) {
    if (!named.name().matches("[A-Za-z0-9_-]{1,128}")) {
      throw new BuildException(
          "the name `" + named.name() + "` must be of letters, digits, _ and -");
    }
    if (!known.computeIfAbsent(named.name(), name -> named).equals(named)) {
      throw new BuildException("`" + named.name() + "` is declared twice, with different types");
    }
  }

  private void addMigration(Method method) {
    Migrate migrate = method.getAnnotation(Migrate.class);
    Named named = namedStates.get(migrate.state());
    JavaType to = migrate.state().isEmpty() ? state : named == null ? null : named.value();
    if (to == null) {
      throw new BuildException(
          method.getName() + " migrates a state that the function does not have");
    }
    if (method.getParameterCount() != 1
        || !to.raw().isAssignableFrom(JavaType.of(method.getReturnType()).raw())) {
      throw new BuildException(
          method.getName() + " must take the old value, and return a " + to.raw().getName());
    }
    if (migrations.stream()
        .anyMatch(it -> it.state().equals(migrate.state()) && it.fromVersion() == migrate.from())) {
      throw new BuildException(
          "another method migrates the same state and version as " + method.getName());
    }
    JavaType from = JavaType.of(method.getGenericParameterTypes()[0], null).withNullable(false);
    migrations.add(new Migration(method, migrate.state(), migrate.from(), from, to));
  }

  private static JavaType resolve(TypeInformation<?> information) {
    Class<?> raw = information.type();
    if (TypeHint.class.isAssignableFrom(raw)) {
      // Kotlin's own metadata would not have the reified type of an inlined hint.
      return new Introspector().typeArgument(raw, TypeHint.class, 0);
    }
    List<JavaType> arguments =
        Stream.of(information.arguments()).map(it -> resolve(it).withNullable(true)).toList();
    return raw.isArray()
        ? JavaType.of(raw).withNullable(false)
        : new JavaType(raw, arguments, false);
  }

  private static JavaType requireKey(JavaType key) {
    if (!KEY_TYPES.contains(key.raw())) {
      throw new BuildException(
          "a key is a String, a Long, an Integer or a byte[], not a " + key.raw().getName());
    }
    return key;
  }

  private static JavaType requireState(JavaType state) {
    if (state.raw() == Optional.class) {
      throw new BuildException("a state or an accumulator cannot be an Optional");
    }
    return state.withNullable(false);
  }
}
