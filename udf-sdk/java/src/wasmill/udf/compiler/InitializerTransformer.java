package wasmill.udf.compiler;

import java.util.Set;
import org.teavm.model.ClassHolder;
import org.teavm.model.ClassHolderTransformer;
import org.teavm.model.ClassHolderTransformerContext;
import org.teavm.model.ElementModifier;
import org.teavm.model.MethodDescriptor;
import org.teavm.model.MethodHolder;
import org.teavm.model.TryCatchBlock;
import org.teavm.model.ValueType;
import org.teavm.model.emit.ProgramEmitter;
import org.teavm.model.emit.ValueEmitter;
import org.teavm.model.util.ProgramUtils;
import wasmill.udf.runtime.Guest;

/**
 * Ends the instance when a static initializer of the project throws. TeaVM would take the class as
 * initialized, and run later records with half of its fields unset.
 */
record InitializerTransformer(Set<String> projectClasses) implements ClassHolderTransformer {
  @Override
  public void transformClass(ClassHolder type, ClassHolderTransformerContext context) {
    MethodHolder initializer = type.getMethod(new MethodDescriptor("<clinit>", void.class));
    if (initializer == null || !projectClasses.contains(type.getName())) {
      return;
    }
    MethodHolder body = new MethodHolder("static_initializer", ValueType.VOID);
    body.getModifiers().add(ElementModifier.STATIC);
    body.setProgram(ProgramUtils.copy(initializer.getProgram()));
    type.addMethod(body);

    Emitter emitter = new Emitter(initializer, context.getHierarchy());
    ProgramEmitter program = emitter.program;
    TryCatchBlock handler = new TryCatchBlock();
    handler.setHandler(program.prepareBlock());
    program.getBlock().getTryCatchBlocks().add(handler);
    program.invoke(body.getReference());
    program.exit();

    ValueEmitter error = program.enter(handler.getHandler()).newVar(Throwable.class);
    handler.getHandler().setExceptionVariable(error.getVariable());
    emitter.call(Guest.class, "failInitializer", error);
    program.exit();
  }
}
