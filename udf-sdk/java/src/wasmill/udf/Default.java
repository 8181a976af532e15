package wasmill.udf;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** The value of a JSON member or a config key that is missing. */
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.FIELD, ElementType.PARAMETER})
public @interface Default {
  /** The value as JSON, such as {@code 0}, {@code []} or {@code null}. A string needs no quotes. */
  String value();
}
