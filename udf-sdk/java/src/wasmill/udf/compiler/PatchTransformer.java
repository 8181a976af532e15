package wasmill.udf.compiler;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.teavm.model.AccessLevel;
import org.teavm.model.ClassHierarchy;
import org.teavm.model.ClassHolder;
import org.teavm.model.ClassHolderTransformer;
import org.teavm.model.ClassHolderTransformerContext;
import org.teavm.model.ElementModifier;
import org.teavm.model.MethodDescriptor;
import org.teavm.model.MethodHolder;
import org.teavm.model.Program;
import org.teavm.model.ValueType;
import org.teavm.model.Variable;
import org.teavm.model.emit.ValueEmitter;
import org.teavm.model.instructions.InvocationType;
import org.teavm.model.instructions.InvokeInstruction;
import wasmill.udf.patches.FloatPatches;
import wasmill.udf.patches.FormatPatches;
import wasmill.udf.patches.MathPatches;
import wasmill.udf.patches.Patch;
import wasmill.udf.patches.StringPatches;
import wasmill.udf.patches.SystemPatches;
import wasmill.udf.patches.TimePatches;

/** Makes each method that a {@link Patch} names call that patch. */
final class PatchTransformer implements ClassHolderTransformer {
  private static final List<Class<?>> SOURCES =
      List.of(
          FloatPatches.class,
          FormatPatches.class,
          MathPatches.class,
          StringPatches.class,
          SystemPatches.class,
          TimePatches.class,
          TimePatches.Periods.class);

  private final Map<String, List<Method>> patches =
      SOURCES.stream()
          .flatMap(source -> Stream.of(source.getDeclaredMethods()))
          .filter(method -> method.isAnnotationPresent(Patch.class))
          .sorted(Comparator.comparing(Method::toString))
          .collect(
              Collectors.groupingBy(method -> method.getAnnotation(Patch.class).value().getName()));

  @Override
  public void transformClass(ClassHolder type, ClassHolderTransformerContext context) {
    for (Method patch : patches.getOrDefault(type.getName(), List.of())) {
      if (patch.getAnnotation(Patch.class).precondition()) {
        prepend(patch, type);
      } else {
        replace(patch, type, context.getHierarchy());
      }
    }
  }

  private static void prepend(Method patch, ClassHolder type) {
    int first = patch.getAnnotation(Patch.class).instance() ? 0 : 1;
    ValueType[] parameters =
        Stream.of(patch.getParameterTypes()).map(ValueType::parse).toArray(ValueType[]::new);
    ValueType[] own = Arrays.copyOfRange(parameters, 1 - first, parameters.length);
    Program program =
        type.getMethods().stream()
            .filter(
                it ->
                    it.getName().equals(patch.getName())
                        && Arrays.equals(it.getParameterTypes(), own))
            .findFirst()
            .orElseThrow()
            .getProgram();
    InvokeInstruction call = new InvokeInstruction();
    call.setType(InvocationType.SPECIAL);
    call.setMethod(Emitter.reference(patch));
    call.setArguments(
        IntStream.range(first, first + parameters.length)
            .mapToObj(program::variableAt)
            .toArray(Variable[]::new));
    program.basicBlockAt(0).addFirst(call);
  }

  private static void replace(Method patch, ClassHolder type, ClassHierarchy hierarchy) {
    boolean isInstance = patch.getAnnotation(Patch.class).instance();
    Class<?>[] parameters = patch.getParameterTypes();
    Class<?>[] signature =
        Stream.concat(
                Stream.of(parameters).skip(isInstance ? 1 : 0), Stream.of(patch.getReturnType()))
            .toArray(Class<?>[]::new);
    MethodHolder method = new MethodHolder(new MethodDescriptor(patch.getName(), signature));
    method.setLevel(AccessLevel.PUBLIC);
    if (!isInstance) {
      method.getModifiers().add(ElementModifier.STATIC);
    }
    MethodHolder old = type.getMethod(method.getDescriptor());
    if (old != null) {
      type.removeMethod(old);
    }
    type.addMethod(method);

    Emitter emitter = new Emitter(method, hierarchy);
    // Variable 0 is `this`.
    List<ValueEmitter> arguments =
        IntStream.range(0, parameters.length)
            .mapToObj(i -> emitter.program.var(isInstance ? i : i + 1, parameters[i]))
            .toList();
    ValueEmitter result = emitter.invoke(patch, arguments);
    if (result == null) {
      emitter.program.exit();
    } else {
      result.returnValue();
    }
  }
}
