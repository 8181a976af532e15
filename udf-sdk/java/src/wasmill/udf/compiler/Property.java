package wasmill.udf.compiler;

import java.lang.reflect.AnnotatedElement;
import wasmill.udf.JsonName;

/**
 * A constructor's parameter or a field, which is a member in JSON.
 *
 * @param name its name in the source
 * @param type its type
 * @param source where its annotations are
 * @param hasInitializer whether Kotlin has a value for it, if it is missing
 */
public record Property(
    String name, JavaType type, AnnotatedElement source, boolean hasInitializer) {
  String jsonName() {
    JsonName annotation = source.getAnnotation(JsonName.class);
    return annotation == null ? name : annotation.value();
  }
}
