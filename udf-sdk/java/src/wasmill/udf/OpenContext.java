package wasmill.udf;

import java.nio.charset.StandardCharsets;

/**
 * The {@code files} that the job gives to the module. They can only be read during {@code open}.
 */
@FunctionalInterface
public interface OpenContext {
  /** Returns a file's bytes, or throws {@code IllegalArgumentException} if the job names none. */
  byte[] readBytes(String name);

  /** Returns a file as UTF-8 text. */
  default String readString(String name) {
    return new String(readBytes(name), StandardCharsets.UTF_8);
  }
}
