package wasmill.udf.compiler;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import wasmill.udf.codec.Buffer;
import wasmill.udf.codec.Bytes;

/** Compiles TeaVM's C to a module, with {@code zig cc}. */
record Zig(Path program) {
  /** TeaVM's files that native/ replaces, or that nothing calls in a sandbox. */
  private static final Set<String> REPLACED =
      Set.of("fiber.c", "file.c", "heapdump.c", "heaptrace.c", "memory.c");

  /** The optimizer's time grows faster than a unit does, and small units share out over cores. */
  private static final int UNIT_BYTES = 600_000;

  private static final int WASM_HEADER_SIZE = 8;

  private static final List<String> COMPILE_FLAGS =
      List.of(
          "-O2",
          "-g0",
          // Older C refuses the escapes that TeaVM writes for some characters.
          "-std=gnu23",
          "-w",
          // Java's integers wrap, and its casts from floating point saturate.
          "-fwrapv",
          "-fno-strict-aliasing",
          "-fno-strict-float-cast-overflow",
          // TeaVM's exceptions are setjmp and longjmp, which become WebAssembly's exceptions.
          "-mexception-handling",
          "-mllvm",
          "-wasm-enable-sjlj",
          "-mllvm",
          "-wasm-use-legacy-eh=false");

  /** The one that Wasmill has found on the PATH, or else the one in its folder for tools. */
  static Zig find() throws IOException {
    String given = System.getProperty("wasmill.zig");
    String tools = System.getProperty("wasmill.tools");
    if (given == null && tools == null) {
      throw new BuildException("build the module with `wasmill build`");
    }
    return new Zig(given != null ? Path.of(given) : ZigDownload.install(Path.of(tools)));
  }

  void compile(Path nativeFolder, Path generated, Path module) throws IOException {
    List<Path> units = writeUnits(generated);
    units.add(nativeFolder.resolve("platform.c"));
    units.add(nativeFolder.resolve("setjmp.c"));
    Main.log("compiling C to WebAssembly, in " + units.size() + " parts");
    List<String> objects =
        units.parallelStream().map(unit -> compileUnit(unit, nativeFolder, generated)).toList();

    Main.log("linking, and on the first build compiling the C library");
    List<String> link = new ArrayList<>(objects);
    link.addAll(
        List.of("-O2", "-mexec-model=reactor", "-Wl,-z,stack-size=1048576", "-o", "linked.wasm"));
    run(generated, link);
    Files.write(module, withoutDwarf(Files.readAllBytes(generated.resolve("linked.wasm"))));
  }

  /** Gathers TeaVM's files, one for each class, into translation units. */
  private static List<Path> writeUnits(Path generated) throws IOException {
    List<String> files = new ArrayList<>(Files.readAllLines(generated.resolve("all.txt")));
    files.removeAll(REPLACED);
    List<Path> units = new ArrayList<>();
    for (Iterator<String> rest = files.iterator(); rest.hasNext(); ) {
      StringBuilder unit = new StringBuilder("#include \"wasmill.h\"\n");
      for (long size = 0; size < UNIT_BYTES && rest.hasNext(); ) {
        String file = rest.next();
        unit.append("#include \"").append(file).append("\"\n");
        size += Files.size(generated.resolve(file));
      }
      units.add(Files.writeString(generated.resolve("unit" + units.size() + ".c"), unit));
    }
    return units;
  }

  private String compileUnit(Path unit, Path nativeFolder, Path generated) {
    String object = unit.getFileName() + ".o";
    List<String> arguments = new ArrayList<>(COMPILE_FLAGS);
    arguments.addAll(List.of("-iquote", ".", "-iquote", nativeFolder.toString(), "--embed-dir=."));
    arguments.addAll(List.of("-c", unit.toString(), "-o", object));
    run(generated, arguments);
    return object;
  }

  /**
   * The C library's DWARF has this machine's paths. Zig would strip the names of the functions with
   * it, which the report of a trap shows.
   */
  private static byte[] withoutDwarf(byte[] wasm) {
    Buffer kept = new Buffer();
    kept.putBytes(wasm, 0, WASM_HEADER_SIZE);
    for (int start = WASM_HEADER_SIZE, end; start < wasm.length; start = end) {
      // A section is an id, a size in LEB128, and for id 0 a name behind its length.
      int body = start + 1;
      int size = 0;
      do {
        size |= (wasm[body] & 0x7f) << 7 * (body - start - 1);
      } while (wasm[body++] < 0);
      end = body + size;
      if (wasm[start] != 0
          || !Bytes.getText(wasm, body + 1, Math.min(end, body + 8)).equals(".debug_")) {
        kept.putBytes(wasm, start, end);
      }
    }
    return kept.toArray();
  }

  private void run(Path folder, List<String> arguments) {
    List<String> command =
        new ArrayList<>(List.of(program.toString(), "cc", "--target=wasm32-wasi"));
    command.addAll(arguments);
    try {
      int status =
          new ProcessBuilder(command).directory(folder.toFile()).inheritIO().start().waitFor();
      if (status != 0) {
        throw new BuildException("`zig cc` ended with status " + status);
      }
    } catch (IOException | InterruptedException e) {
      throw new BuildException("cannot run " + program + ": " + e);
    }
  }
}
