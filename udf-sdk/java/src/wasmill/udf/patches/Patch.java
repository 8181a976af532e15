package wasmill.udf.patches;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** Makes this static method the body of another class's method with its name and signature. */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Patch {
  /** That class. It gets the method if it lacks it. */
  Class<?> value();

  /** Whether that method is an instance method, whose object is the first parameter here. */
  boolean instance() default false;

  /** Whether this only checks the arguments, before that method's own body runs. */
  boolean precondition() default false;
}
