package wasmill.udf.compiler;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.teavm.interop.Import;
import org.teavm.interop.Unmanaged;
import org.teavm.model.AnnotationHolder;
import org.teavm.model.AnnotationValue;
import org.teavm.model.ClassHierarchy;
import org.teavm.model.ClassHolder;
import org.teavm.model.ClassHolderTransformer;
import org.teavm.model.ClassHolderTransformerContext;
import org.teavm.model.ElementModifier;
import org.teavm.model.MethodHolder;
import org.teavm.model.emit.ProgramEmitter;
import org.teavm.model.emit.ValueEmitter;

/** Replaces TeaVM's allocator and collector by those in the SDK's folder {@code native}. */
final class HeapTransformer implements ClassHolderTransformer {
  private static final String GC = "org.teavm.runtime.GC";

  /** The C function that takes the place of each method. */
  private static final Map<String, String> IMPORTS =
      Map.of(
          "org.teavm.runtime.Allocator.allocate",
          "wasmill_new",
          "org.teavm.runtime.Allocator.allocateArray",
          "wasmill_new_array",
          "org.teavm.runtime.Allocator.allocateMultiArray",
          "wasmill_new_arrays",
          "java.lang.Object.cloneLowLevel",
          "wasmill_clone",
          GC + ".collectGarbageFull",
          "wasmill_collect",
          GC + ".getFreeMemory",
          "wasmill_heap_free");

  /** The methods that TeaVM always links, and that now have nothing to do. */
  private static final Set<String> UNUSED =
      Set.of("<clinit>", "collectGarbage", "fixHeap", "tryShrink");

  @Override
  public void transformClass(ClassHolder type, ClassHolderTransformerContext context) {
    for (MethodHolder method : List.copyOf(type.getMethods())) {
      String function = IMPORTS.get(type.getName() + "." + method.getName());
      if (function != null) {
        delegate(type, method, function, context.getHierarchy());
      } else if (type.getName().equals(GC) && UNUSED.contains(method.getName())) {
        ProgramEmitter.create(method, context.getHierarchy()).exit();
      }
    }
  }

  /** TeaVM's C calls some of these by name, so each keeps a body, which calls a new import. */
  private static void delegate(
      ClassHolder type, MethodHolder method, String function, ClassHierarchy hierarchy) {
    AnnotationHolder annotation = new AnnotationHolder(Import.class.getName());
    annotation.getValues().put("name", new AnnotationValue(function));
    MethodHolder imported = new MethodHolder(function, method.getSignature());
    imported.getAnnotations().add(annotation);
    imported.getAnnotations().add(new AnnotationHolder(Unmanaged.class.getName()));
    imported.getModifiers().addAll(List.of(ElementModifier.STATIC, ElementModifier.NATIVE));
    type.addMethod(imported);

    ProgramEmitter program = ProgramEmitter.create(method, hierarchy);
    ValueEmitter[] arguments =
        IntStream.range(0, method.parameterCount())
            .mapToObj(i -> program.var(i + 1, method.parameterType(i)))
            .toArray(ValueEmitter[]::new);
    ValueEmitter result = program.invoke(imported.getReference(), arguments);
    if (result == null) {
      program.exit();
    } else {
      result.returnValue();
    }
  }
}
