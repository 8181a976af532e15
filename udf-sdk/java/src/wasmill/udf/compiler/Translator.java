package wasmill.udf.compiler;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.teavm.backend.c.CTarget;
import org.teavm.backend.c.generate.CNameProvider;
import org.teavm.dependency.AbstractDependencyListener;
import org.teavm.dependency.DependencyAgent;
import org.teavm.dependency.PreciseDependencyAnalyzer;
import org.teavm.model.ClassHierarchy;
import org.teavm.model.ClassHolderSource;
import org.teavm.model.MethodReference;
import org.teavm.model.PreOptimizingClassHolderSource;
import org.teavm.model.ReferenceCache;
import org.teavm.parsing.ClasspathClassHolderSource;
import org.teavm.parsing.resource.ResourceProvider;
import org.teavm.vm.TeaVM;
import org.teavm.vm.TeaVMBuilder;
import org.teavm.vm.TeaVMOptimizationLevel;
import wasmill.udf.patches.Intrinsics;
import wasmill.udf.runtime.Guest;

/** Has TeaVM translate a module's bytecode to C. */
final class Translator {
  private final ModuleModel module;
  private Problems problems;

  private Translator(ModuleModel module) {
    this.module = module;
  }

  static void translate(ModuleModel module, Path folder) throws IOException {
    Files.createDirectories(folder);
    try (ResourceProvider resources = ResourceProvider.ofClassPath(classPath())) {
      new Translator(module).run(resources, folder);
    }
    alignArrayClasses(folder.resolve("arrayclass.c"));
  }

  /**
   * An object's header drops the low three bits of its class's address, but TeaVM does not align
   * the classes that it makes for arrays at run time.
   */
  private static void alignArrayClasses(Path file) throws IOException {
    String aligned = "static union { _Alignas(8) TeaVM_Class parent; TEAVM_OBJECT_CLASS all; }";
    Files.writeString(
        file,
        Files.readString(file)
            .replace("static TEAVM_OBJECT_CLASS", aligned)
            .replace("PoolSize++]", "PoolSize++].all"));
  }

  private static List<File> classPath() {
    java.net.URLClassLoader loader = (java.net.URLClassLoader) Translator.class.getClassLoader();
    return Stream.of(loader.getURLs())
        .map(url -> new File(URI.create(url.toString())))
        // Only the build needs this, and Kotlin's library would load it if it were there.
        .filter(file -> !file.getName().startsWith("kotlin-reflect-"))
        .toList();
  }

  private void run(ResourceProvider resources, Path folder) {
    CTarget target = new CTarget(new CNameProvider());

    ClassLoader loader = Translator.class.getClassLoader();
    ReferenceCache references = new ReferenceCache();
    ClassHolderSource parsed = new ClasspathClassHolderSource(resources, references, loader);
    ClassHolderSource optimized = new PreOptimizingClassHolderSource(parsed);
    // That early pass drops an unused result, and with it the exception that it may cause.
    ClassHolderSource classes =
        name -> (module.classNames().contains(name) ? parsed : optimized).get(name);
    TeaVM vm =
        new TeaVMBuilder(target)
            .setClassLoader(loader)
            .setResourceProvider(resources)
            .setReferenceCache(references)
            .setClassSource(classes)
            .setStrict(true)
            .setDependencyAnalyzerFactory(
                (source, provider, classLoader, services, diagnostics, cache, tags, properties) -> {
                  problems = new Problems(module.classNames(), diagnostics);
                  return new PreciseDependencyAnalyzer(
                      source, provider, classLoader, services, problems, cache, tags, properties);
                })
            .build();
    vm.setOptimizationLevel(TeaVMOptimizationLevel.ADVANCED);
    vm.installPlugins();
    vm.add(new GlueGenerator(module, new ClassHierarchy(classes)));
    vm.add(new HeapTransformer());
    vm.add(new PatchTransformer());
    vm.add(new ArithmeticTransformer(module.classNames()));
    vm.add(new IntrinsicTransformer());
    vm.add(new CatchTransformer());
    vm.add(new InitializerTransformer(module.classNames()));
    vm.add(new Exports());
    vm.setEntryPoint(Guest.class.getName());
    vm.setEntryPointName("wasmill_java_main");
    vm.build(folder.toFile(), "classes.c");
    problems.report(vm.getProblemProvider().getSevereProblems());
  }

  /** Keeps the methods that only C calls. */
  private static final class Exports extends AbstractDependencyListener {
    @Override
    public void started(DependencyAgent agent) {
      agent
          .linkMethod(
              new MethodReference(
                  Intrinsics.class, "badStringIndex", int.class, int.class, void.class))
          .use();
      agent.linkMethod(new MethodReference(Guest.class, "buffer", int.class, byte[].class)).use();
      agent
          .linkMethod(
              new MethodReference(Guest.class, "call", int.class, int.class, int.class, void.class))
          .use();
    }
  }
}
