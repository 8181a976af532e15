package wasmill.udf.compiler;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.ServiceLoader;
import java.util.stream.Stream;
import wasmill.udf.Default;
import wasmill.udf.UserFunction;

/** Reads the types of Java classes. Kotlin's SDK has a subclass, which knows more of its own. */
public class Introspector {
  private static final Introspector JAVA = new Introspector();

  /** The introspector for the language that a class is written in. */
  public static Introspector of(Class<?> type) {
    boolean isKotlin =
        Stream.of(type.getAnnotations())
            .anyMatch(it -> it.annotationType().getName().equals("kotlin.Metadata"));
    return isKotlin ? ServiceLoader.load(Introspector.class).findFirst().orElse(JAVA) : JAVA;
  }

  /** One of the type arguments that a class gives to an ancestor. */
  public JavaType typeArgument(Class<?> type, Class<?> ancestor, int index) {
    return JavaType.of(type).as(ancestor).argument(index).withNullable(false);
  }

  /** The constructor that makes an object from JSON, or null for a singleton. */
  public Constructor<?> constructor(Class<?> type) {
    List<Constructor<?>> all =
        Stream.of(type.getDeclaredConstructors()).filter(it -> !it.isSynthetic()).toList();
    List<Class<?>> preferred =
        type.isRecord()
            ? Stream.of(type.getRecordComponents()).<Class<?>>map(RecordComponent::getType).toList()
            : List.of();
    if (all.size() == 1) {
      return all.get(0);
    }
    if (UserFunction.class.isAssignableFrom(type) && !type.isRecord()) {
      throw new BuildException("a function has one constructor, whose parameters are its config");
    }
    return all.stream()
        .filter(it -> List.of(it.getParameterTypes()).equals(preferred))
        .findFirst()
        .orElseThrow(
            () ->
                new BuildException(
                    type.getName()
                        + " has several constructors, so it needs one without parameters"));
  }

  /** The parameters of that constructor. */
  public List<Property> parameters(JavaType owner) {
    Class<?> type = owner.raw();
    if (type.isRecord()) {
      return fields(owner);
    }
    return Stream.of(constructor(type).getParameters())
        .map(
            it ->
                new Property(
                    it.getName(), JavaType.of(it.getParameterizedType(), owner), it, false))
        .toList();
  }

  /** The fields that hold an object's data, its superclasses' first. */
  public final List<Property> fields(JavaType owner) {
    List<Property> fields = new ArrayList<>();
    Class<?> parent = owner.raw().getSuperclass();
    if (parent != null && parent != Object.class && parent != Record.class) {
      if (parent.getName().startsWith("java.")) {
        throw new BuildException("a subclass of " + parent.getName() + " has no JSON form");
      }
      fields.addAll(fields(owner.as(parent)));
    }
    for (Field field : owner.raw().getDeclaredFields()) {
      boolean isData = (field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0;
      if (isData && !field.getName().contains("$")) {
        fields.add(of(owner.raw()).field(owner, field));
      }
    }
    return fields;
  }

  protected Property field(JavaType owner, Field field) {
    return new Property(field.getName(), JavaType.of(field.getGenericType(), owner), field, false);
  }

  /** The JSON that stands for a missing member, or null if there is none. */
  public String fallback(Property property) {
    Default annotation = property.source().getAnnotation(Default.class);
    if (annotation == null) {
      return property.type().raw() == Optional.class ? "null" : null;
    }
    String json = annotation.value();
    boolean isText = property.type().raw() == String.class || property.type().raw().isEnum();
    return isText && !json.equals("null") && !json.startsWith("\"") ? Manifest.quote(json) : json;
  }
}
