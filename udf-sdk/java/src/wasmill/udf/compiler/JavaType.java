package wasmill.udf.compiler;

import java.lang.reflect.GenericArrayType;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.WildcardType;
import java.util.List;
import java.util.stream.Stream;

/**
 * A type with its variables resolved.
 *
 * @param raw its class, which for a primitive type is the wrapper
 * @param arguments its type arguments, or an array's component type
 * @param nullable whether null is one of its values
 */
public record JavaType(Class<?> raw, List<JavaType> arguments, boolean nullable) {
  public JavaType {
    raw = java.lang.invoke.MethodType.methodType(raw).wrap().returnType();
  }

  /** Resolves a type whose variables are those of {@code owner}, which may be null. */
  static JavaType of(Type type, JavaType owner) {
    if (type instanceof Class<?> raw) {
      List<JavaType> arguments =
          raw.isArray() ? List.of(of(raw.getComponentType(), owner)) : List.of();
      return new JavaType(raw, arguments, !raw.isPrimitive());
    } else if (type instanceof ParameterizedType generic) {
      List<JavaType> arguments =
          Stream.of(generic.getActualTypeArguments()).map(it -> of(it, owner)).toList();
      return new JavaType((Class<?>) generic.getRawType(), arguments, true);
    } else if (type instanceof GenericArrayType array) {
      JavaType component = of(array.getGenericComponentType(), owner);
      return new JavaType(component.raw.arrayType(), List.of(component), true);
    } else if (type instanceof WildcardType wildcard) {
      return of(wildcard.getUpperBounds()[0], owner);
    }
    int index = owner == null ? -1 : List.of(owner.raw.getTypeParameters()).indexOf(type);
    if (index < 0) {
      throw new BuildException("the type variable " + type + " has no value");
    }
    return owner.argument(index);
  }

  public static JavaType of(Class<?> raw) {
    return of(raw, null);
  }

  public JavaType argument(int index) {
    if (index >= arguments.size()) {
      throw new BuildException(raw.getName() + " needs its type arguments");
    }
    return arguments.get(index);
  }

  public JavaType withNullable(boolean nullable) {
    return new JavaType(raw, arguments, nullable);
  }

  /** This type as one of its superclasses or interfaces. */
  JavaType as(Class<?> ancestor) {
    if (raw == ancestor) {
      return this;
    }
    return Stream.concat(
            Stream.ofNullable(raw.getGenericSuperclass()), Stream.of(raw.getGenericInterfaces()))
        .filter(
            parent ->
                ancestor.isAssignableFrom(
                    (Class<?>)
                        (parent instanceof ParameterizedType generic
                            ? generic.getRawType()
                            : parent)))
        .map(parent -> of(parent, this).as(ancestor))
        .findFirst()
        .orElseThrow();
  }
}
