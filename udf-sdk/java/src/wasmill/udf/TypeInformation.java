package wasmill.udf;

/**
 * The type of a state or a side output.
 *
 * @param <T> that type
 * @param type its class, or a subclass of {@link TypeHint} that captures it
 * @param arguments the class's type arguments
 */
public record TypeInformation<T>(Class<?> type, TypeInformation<?>... arguments) {
  public static <T> TypeInformation<T> of(Class<T> type) {
    return new TypeInformation<>(type);
  }

  public static <T> TypeInformation<T> of(TypeHint<T> hint) {
    return new TypeInformation<>(hint.getClass());
  }
}
