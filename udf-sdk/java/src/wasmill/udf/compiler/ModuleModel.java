package wasmill.udf.compiler;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import wasmill.udf.UserFunction;

/**
 * What a project's classes make of a module.
 *
 * @param classNames the project's own classes
 * @param functions its functions, in the manifest's order
 */
record ModuleModel(Set<String> classNames, List<FunctionModel> functions) {
  static ModuleModel of(Path classes) throws IOException {
    Set<String> names;
    try (Stream<Path> files = Files.walk(classes)) {
      names =
          files
              .map(file -> classes.relativize(file).toString().replace(File.separatorChar, '.'))
              .filter(name -> name.endsWith(".class") && !name.equals("module-info.class"))
              .filter(name -> !name.startsWith("wasmill.udf.") && !name.startsWith("org.teavm."))
              .map(name -> name.substring(0, name.length() - ".class".length()))
              .collect(Collectors.toCollection(TreeSet::new));
    }
    Map<String, FunctionModel> functions = new TreeMap<>();
    DeclarationFinder finder = new DeclarationFinder();
    for (String name : names) {
      Class<?> type = load(name);
      if (isExported(type)) {
        FunctionModel function = model(type, finder);
        FunctionModel other = functions.put(function.name, function);
        if (other != null) {
          throw new BuildException(
              other.type.getName()
                  + " and "
                  + name
                  + " are both called `"
                  + function.name
                  + "`\nhelp: give one of them @Udf(name = \"...\")");
        }
      }
    }
    if (functions.isEmpty()) {
      throw new BuildException(
          "the project has no function\n"
              + "help: write a class that implements one of wasmill.udf's interfaces, such as"
              + " FlatMapFunction");
    }
    return new ModuleModel(names, List.copyOf(functions.values()));
  }

  private static FunctionModel model(Class<?> type, DeclarationFinder finder) {
    try {
      return new FunctionModel(type, finder.find(type));
    } catch (BuildException e) {
      throw e.in(type.getName());
    }
  }

  private static boolean isExported(Class<?> type) {
    return UserFunction.class.isAssignableFrom(type)
        && (type.getModifiers() & (Modifier.ABSTRACT | Modifier.PRIVATE)) == 0
        && type.getCanonicalName() != null
        && type.getTypeParameters().length == 0;
  }

  static Class<?> load(String name) {
    try {
      return Class.forName(name, false, ModuleModel.class.getClassLoader());
    } catch (ClassNotFoundException | LinkageError e) {
      throw new BuildException("cannot load " + name + ": " + e);
    }
  }
}
