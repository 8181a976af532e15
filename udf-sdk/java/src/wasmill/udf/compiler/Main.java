package wasmill.udf.compiler;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Builds {@code module.wasm} in Maven's build folder, from the classes there. */
public final class Main {
  private Main() {}

  /** Takes the SDK's folder and the build folder. */
  public static void main(String[] args) throws IOException {
    Path target = Path.of(args[1]);
    try {
      ModuleModel module = ModuleModel.of(target.resolve("classes"));
      Zig zig = Zig.find();
      Path generated = target.resolve("c");
      log("translating Java bytecode to C");
      Translator.translate(module, generated);
      Files.write(generated.resolve("manifest.json"), Manifest.of(module));
      zig.compile(Path.of(args[0], "native"), generated, target.resolve("module.wasm"));
    } catch (BuildException e) {
      System.err.println("error: " + e.getMessage());
      // An exception would have Maven bury the message under its own.
      System.exit(1);
    }
  }

  static void log(String message) {
    System.err.println("info: " + message);
  }
}
