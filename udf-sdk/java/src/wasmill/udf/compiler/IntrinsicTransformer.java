package wasmill.udf.compiler;

import java.util.Map;
import java.util.stream.Stream;
import org.teavm.model.ClassHolder;
import org.teavm.model.ClassHolderTransformer;
import org.teavm.model.ClassHolderTransformerContext;
import org.teavm.model.Instruction;
import org.teavm.model.MethodHolder;
import org.teavm.model.MethodReference;
import org.teavm.model.Variable;
import org.teavm.model.instructions.InvocationType;
import org.teavm.model.instructions.InvokeInstruction;
import wasmill.udf.codec.Bytes;
import wasmill.udf.patches.Intrinsics;

/** Redirects the calls of a few methods to {@link Intrinsics}. */
final class IntrinsicTransformer implements ClassHolderTransformer {
  private static final Map<MethodReference, MethodReference> INTRINSICS =
      Map.of(
          new MethodReference(String.class, "length", int.class), intrinsic("length"),
          new MethodReference(String.class, "charAt", int.class, char.class), intrinsic("charAt"),
          new MethodReference(String.class, "indexOf", int.class, int.class, int.class),
              intrinsic("indexOf"),
          new MethodReference(Bytes.class, "getInt", byte[].class, int.class, int.class),
              intrinsic("getInt"),
          new MethodReference(
                  Bytes.class, "setInt", byte[].class, int.class, int.class, void.class),
              intrinsic("setInt"));

  private static MethodReference intrinsic(String name) {
    return Stream.of(Intrinsics.class.getMethods())
        .filter(it -> it.getName().equals(name))
        .map(Emitter::reference)
        .findFirst()
        .orElseThrow();
  }

  @Override
  public void transformClass(ClassHolder type, ClassHolderTransformerContext context) {
    for (MethodHolder method : type.getMethods()) {
      if (method.getProgram() != null) {
        method
            .getProgram()
            .getBasicBlocks()
            .forEach(block -> block.forEach(IntrinsicTransformer::redirect));
      }
    }
  }

  private static void redirect(Instruction instruction) {
    if (instruction instanceof InvokeInstruction call && INTRINSICS.containsKey(call.getMethod())) {
      call.setArguments(
          Stream.concat(Stream.ofNullable(call.getInstance()), call.getArguments().stream())
              .toArray(Variable[]::new));
      call.setInstance(null);
      call.setType(InvocationType.SPECIAL);
      call.setMethod(INTRINSICS.get(call.getMethod()));
    }
  }
}
