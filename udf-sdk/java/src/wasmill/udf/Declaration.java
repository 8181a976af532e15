package wasmill.udf;

import java.util.Objects;

/**
 * A state or a side output of a function.
 *
 * <p>A module lists these before it runs, so the build looks for them in the function's class. It
 * finds those that the class creates from constants, or reads from a static field.
 */
public abstract class Declaration {
  private final String name;
  private final TypeInformation<?> type;

  Declaration(String name, TypeInformation<?> type) {
    this.name = Objects.requireNonNull(name, "the name is null");
    this.type = type;
  }

  public final String getName() {
    return name;
  }

  /** The type of its values, or null for an output tag whose subclass gives it. */
  public final TypeInformation<?> getType() {
    return type;
  }
}
