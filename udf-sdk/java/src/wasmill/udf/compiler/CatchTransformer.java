package wasmill.udf.compiler;

import org.teavm.model.BasicBlock;
import org.teavm.model.ClassHolder;
import org.teavm.model.ClassHolderTransformer;
import org.teavm.model.ClassHolderTransformerContext;
import org.teavm.model.ClassReaderSource;
import org.teavm.model.MethodHolder;
import org.teavm.model.TryCatchBlock;

/**
 * Makes a handler for an exception that the class library lacks wait for one that nothing throws.
 * TeaVM would write C that names the missing class.
 */
final class CatchTransformer implements ClassHolderTransformer {
  @Override
  public void transformClass(ClassHolder type, ClassHolderTransformerContext context) {
    ClassReaderSource classes = context.getHierarchy().getClassSource();
    for (MethodHolder method : type.getMethods()) {
      if (method.getProgram() != null) {
        method.getProgram().getBasicBlocks().forEach(block -> retarget(block, classes));
      }
    }
  }

  private static void retarget(BasicBlock block, ClassReaderSource classes) {
    for (TryCatchBlock handler : block.getTryCatchBlocks()) {
      if (handler.getExceptionType() != null && classes.get(handler.getExceptionType()) == null) {
        handler.setExceptionType("java.lang.ThreadDeath");
      }
    }
  }
}
