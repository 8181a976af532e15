package wasmill.udf.compiler;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.teavm.model.ValueType;
import org.teavm.model.emit.ProgramEmitter;
import org.teavm.model.emit.ValueEmitter;
import wasmill.udf.Default;
import wasmill.udf.JsonName;
import wasmill.udf.codec.Member;
import wasmill.udf.codec.ObjectCodec;

/** Numbers the types that are JSON objects, and emits the native methods of {@link ObjectCodec}. */
final class ObjectTypes {
  /**
   * How to make and take apart one type.
   *
   * @param type the type
   * @param constructor its constructor, or null for a singleton
   * @param members the constructor's parameters, and then the other fields
   * @param fields the field that holds each member; none for a function, which is never written
   */
  private record Shape(
      JavaType type, Constructor<?> constructor, List<Property> members, List<Field> fields) {}

  /** A generic type may contain ever larger instances of itself. */
  private static final int MAX_TYPES = 4096;

  private final List<Shape> shapes = new ArrayList<>();
  private final Map<JavaType, Integer> numbers = new HashMap<>();

  /** Returns the number of a function, whose members are its config. */
  int function(Class<?> function) {
    JavaType type = JavaType.of(function);
    Introspector introspector = introspector(function);
    shapes.add(
        new Shape(
            type, introspector.constructor(function), introspector.parameters(type), List.of()));
    return shapes.size() - 1;
  }

  /** Returns the number of a record, a POJO or a data class. */
  int data(JavaType type) {
    return numbers.computeIfAbsent(
        type.withNullable(false),
        key -> {
          shapes.add(dataShape(key));
          return shapes.size() - 1;
        });
  }

  private Shape dataShape(JavaType type) {
    Class<?> raw = type.raw();
    if (raw.getName().startsWith("java.")
        || Modifier.isAbstract(raw.getModifiers())
        || shapes.size() == MAX_TYPES) {
      throw new BuildException(
          raw.getTypeName()
              + " has no JSON form\n"
              + "help: use a record, a class with fields, a list, a map, an enum, a string or a"
              + " number");
    }
    Introspector introspector = introspector(raw);
    Map<String, Property> others = new LinkedHashMap<>();
    for (Property field : introspector.fields(type)) {
      if (others.put(field.name(), field) != null) {
        throw new BuildException(raw.getName() + " has two fields called `" + field.name() + "`");
      }
    }
    List<Property> members = new ArrayList<>();
    List<Field> fields = new ArrayList<>();
    for (Property parameter : introspector.parameters(type)) {
      Property field = others.remove(parameter.name());
      if (field == null || field.type().raw() != parameter.type().raw()) {
        throw new BuildException(
            raw.getName()
                + " has no field for its constructor's parameter `"
                + parameter.name()
                + "`\nhelp: add a constructor without parameters");
      }
      boolean isAnnotated =
          field.source().isAnnotationPresent(JsonName.class)
              || field.source().isAnnotationPresent(Default.class);
      members.add(
          new Property(
              parameter.name(),
              parameter.type(),
              (isAnnotated ? field : parameter).source(),
              parameter.hasInitializer()));
      fields.add((Field) field.source());
    }
    members.addAll(others.values());
    others.values().forEach(field -> fields.add((Field) field.source()));
    return new Shape(type, introspector.constructor(raw), members, fields);
  }

  private static Introspector introspector(Class<?> type) {
    if (type.getEnclosingClass() != null && !Modifier.isStatic(type.getModifiers())) {
      throw new BuildException(type.getName() + " is an inner class\nhelp: make it static");
    }
    return Introspector.of(type);
  }

  /** Emitting a type's members finds further types, so this comes before the two below. */
  void emitMembers(Emitter emitter) {
    emitter.returnCase(
        shapes,
        shape ->
            emitter.array(
                Member.class,
                shape.members.stream().map(it -> member(emitter, shape, it)).toList()));
  }

  private ValueEmitter member(Emitter emitter, Shape shape, Property property) {
    try {
      return emitter.construct(
          Member.class.getConstructors()[0],
          List.of(
              emitter.string(property.jsonName()),
              new CodecEmitter(emitter, this).json(property.type()),
              emitter.string(Introspector.of(shape.type.raw()).fallback(property)),
              emitter.program.constant(property.hasInitializer() ? 1 : 0)));
    } catch (BuildException e) {
      throw e.in(shape.type.raw().getName() + "." + property.name());
    }
  }

  void emitCreate(Emitter emitter) {
    emitter.returnCase(
        shapes, shape -> create(emitter, shape, emitter.program.var(2, Object[].class)));
  }

  private static ValueEmitter create(Emitter emitter, Shape shape, ValueEmitter values) {
    if (shape.constructor == null) {
      return emitter.program.getField(shape.type.raw(), "INSTANCE", shape.type.raw());
    }
    ValueEmitter object = construct(emitter, shape, values);
    for (int i = shape.constructor.getParameterCount(); i < shape.members.size(); i++) {
      Field field = shape.fields.get(i);
      ValueEmitter value =
          emitter.call(
              ObjectCodec.class, "orElse", values.getElement(i), read(emitter, object, field));
      object
          .cast(field.getDeclaringClass())
          .setField(field.getName(), emitter.unbox(value, field.getType()));
    }
    return object;
  }

  private static ValueEmitter construct(Emitter emitter, Shape shape, ValueEmitter values) {
    ProgramEmitter program = emitter.program;
    Class<?>[] types = shape.constructor.getParameterTypes();
    List<ValueEmitter> arguments = new ArrayList<>();
    for (int i = 0; i < types.length; i++) {
      ValueEmitter zero = emitter.box(program.defaultValue(ValueType.parse(types[i])), types[i]);
      arguments.add(
          emitter.unbox(
              emitter.call(ObjectCodec.class, "orElse", values.getElement(i), zero), types[i]));
    }
    if (shape.members.stream().limit(types.length).noneMatch(Property::hasInitializer)) {
      return emitter.construct(shape.constructor, arguments);
    }
    // Kotlin adds a constructor that also takes a bit for each missing argument, and a marker.
    List<Class<?>> extended = new ArrayList<>(List.of(types));
    for (int from = 0; from < types.length; from += Integer.SIZE) {
      int to = Math.min(from + Integer.SIZE, types.length);
      arguments.add(
          emitter.call(
              ObjectCodec.class,
              "missingBits",
              values,
              program.constant(from),
              program.constant(to)));
      extended.add(int.class);
    }
    arguments.add(program.constantNull(Object.class));
    extended.add(ModuleModel.load("kotlin.jvm.internal.DefaultConstructorMarker"));
    try {
      return emitter.construct(
          shape.type.raw().getDeclaredConstructor(extended.toArray(Class<?>[]::new)), arguments);
    } catch (NoSuchMethodException e) {
      throw new BuildException(
          "cannot call the constructor of " + shape.type.raw().getName() + " with its defaults");
    }
  }

  void emitValues(Emitter emitter) {
    ValueEmitter object = emitter.program.var(2, Object.class);
    emitter.returnCase(
        shapes,
        shape ->
            emitter.array(
                Object.class,
                shape.fields.stream().map(field -> read(emitter, object, field)).toList()));
  }

  private static ValueEmitter read(Emitter emitter, ValueEmitter object, Field field) {
    return emitter.box(
        object.cast(field.getDeclaringClass()).getField(field.getName(), field.getType()),
        field.getType());
  }
}
