package wasmill.udf;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** Optional settings of a function. */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.TYPE)
public @interface Udf {
  /** Its name in job files. By default that is the class's name in snake case. */
  String name() default "";

  /** Whether neither the grouping nor the order of records changes the result of this fold. */
  boolean associative() default false;

  /** The version of the states that it writes. */
  int stateVersion() default 1;

  /** Older versions that it takes over, beside those that its {@link Migrate} methods name. */
  int[] migratesFrom() default {};
}
