package wasmill.udf;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a method of a function that converts a state of an older version. It takes one value, item
 * or entry's value in the old type, and returns it in the new.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Migrate {
  /** The state version that it reads. */
  int from();

  /** The name of the state. By default it is the plain state or the accumulator. */
  String state() default "";
}
