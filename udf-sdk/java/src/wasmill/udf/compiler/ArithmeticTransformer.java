package wasmill.udf.compiler;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.teavm.interop.Unmanaged;
import org.teavm.model.BasicBlock;
import org.teavm.model.ClassHolder;
import org.teavm.model.ClassHolderTransformer;
import org.teavm.model.ClassHolderTransformerContext;
import org.teavm.model.ElementHolder;
import org.teavm.model.Instruction;
import org.teavm.model.MethodHolder;
import org.teavm.model.MethodReference;
import org.teavm.model.Program;
import org.teavm.model.ValueType;
import org.teavm.model.Variable;
import org.teavm.model.instructions.AbstractInstructionVisitor;
import org.teavm.model.instructions.BinaryInstruction;
import org.teavm.model.instructions.BinaryOperation;
import org.teavm.model.instructions.CastInstruction;
import org.teavm.model.instructions.ConstructArrayInstruction;
import org.teavm.model.instructions.ConstructMultiArrayInstruction;
import org.teavm.model.instructions.GetElementInstruction;
import org.teavm.model.instructions.IntegerConstantInstruction;
import org.teavm.model.instructions.InvocationType;
import org.teavm.model.instructions.InvokeInstruction;
import org.teavm.model.instructions.LongConstantInstruction;
import org.teavm.model.instructions.NumericOperandType;
import wasmill.udf.patches.Arithmetic;

/** Gives Java's meaning to the operations that TeaVM leaves to C, where they are undefined. */
final class ArithmeticTransformer implements ClassHolderTransformer {
  private final Set<String> projectClasses;

  ArithmeticTransformer(Set<String> projectClasses) {
    this.projectClasses = projectClasses;
  }

  @Override
  public void transformClass(ClassHolder type, ClassHolderTransformerContext context) {
    if (type.getName().startsWith("org.teavm.runtime.")
        || type.getName().equals(Arithmetic.class.getName())
        || isUnmanaged(type)) {
      return;
    }
    for (MethodHolder method : type.getMethods()) {
      if (method.getProgram() != null && !isUnmanaged(method)) {
        new Rewriter(method.getProgram(), projectClasses.contains(type.getName())).run();
      }
    }
  }

  /** Such code runs beneath the garbage collector, and cannot throw. */
  private static boolean isUnmanaged(ElementHolder element) {
    return element.getAnnotations().get(Unmanaged.class.getName()) != null;
  }

  private static final class Rewriter extends AbstractInstructionVisitor {
    private final Program program;
    private final Map<Variable, Long> constants = new HashMap<>();

    /** Whether casts and array reads must throw even if nothing uses their result. */
    private final boolean keepsUnused;

    Rewriter(Program program, boolean keepsUnused) {
      this.keepsUnused = keepsUnused;
      this.program = program;
    }

    void run() {
      for (BasicBlock block : program.getBasicBlocks()) {
        for (Instruction instruction : block) {
          instruction.acceptVisitor(this);
        }
      }
    }

    @Override
    public void visit(IntegerConstantInstruction constant) {
      constants.put(constant.getReceiver(), (long) constant.getConstant());
    }

    @Override
    public void visit(LongConstantInstruction constant) {
      constants.put(constant.getReceiver(), constant.getConstant());
    }

    @Override
    public void visit(BinaryInstruction binary) {
      boolean isLong = binary.getOperandType() == NumericOperandType.LONG;
      if (!isLong && binary.getOperandType() != NumericOperandType.INT) {
        return;
      }
      switch (binary.getOperation()) {
        case DIVIDE -> checkDivisor(binary, "divide", isLong ? long.class : int.class);
        case MODULO -> checkDivisor(binary, "remainder", isLong ? long.class : int.class);
        case SHIFT_LEFT, SHIFT_RIGHT, SHIFT_RIGHT_UNSIGNED ->
            maskDistance(binary, isLong ? 63 : 31);
        default -> {}
      }
    }

    @Override
    public void visit(ConstructArrayInstruction array) {
      array.setSize(checkLength(array, array.getSize(), array.getItemType()));
    }

    @Override
    public void visit(ConstructMultiArrayInstruction array) {
      array.getDimensions().replaceAll(length -> checkLength(array, length, ValueType.LONG));
    }

    @Override
    public void visit(CastInstruction cast) {
      keep(cast, cast.getReceiver(), Object.class);
    }

    @Override
    public void visit(GetElementInstruction read) {
      Class<?> type =
          switch (read.getType()) {
            case OBJECT -> Object.class;
            case LONG -> long.class;
            case FLOAT -> float.class;
            case DOUBLE -> double.class;
            default -> int.class;
          };
      keep(read, read.getReceiver(), type);
    }

    private void keep(Instruction after, Variable value, Class<?> type) {
      if (keepsUnused) {
        after.insertNext(
            call(
                after,
                new MethodReference(Arithmetic.class, "keep", type, void.class),
                null,
                value));
      }
    }

    private void checkDivisor(BinaryInstruction binary, String name, Class<?> type) {
      if (constants.getOrDefault(binary.getSecondOperand(), 0L) <= 0) {
        binary.replace(
            call(
                binary,
                name,
                type,
                binary.getReceiver(),
                binary.getFirstOperand(),
                binary.getSecondOperand()));
      }
    }

    private void maskDistance(BinaryInstruction shift, int mask) {
      long distance = constants.getOrDefault(shift.getSecondOperand(), -1L);
      if (distance < 0 || distance > mask) {
        BinaryInstruction and = new BinaryInstruction(BinaryOperation.AND, NumericOperandType.INT);
        and.setFirstOperand(shift.getSecondOperand());
        and.setSecondOperand(constant(shift, mask));
        and.setReceiver(program.createVariable());
        shift.insertPrevious(and);
        shift.setSecondOperand(and.getReceiver());
      }
    }

    private Variable checkLength(Instruction array, Variable length, ValueType item) {
      int itemSize =
          item == ValueType.BYTE || item == ValueType.BOOLEAN
              ? 1
              : item == ValueType.CHARACTER
                  ? 2
                  : item == ValueType.LONG || item == ValueType.DOUBLE ? 8 : 4;
      int most = Arithmetic.MAX_ARRAY_BYTES / itemSize;
      long known = constants.getOrDefault(length, -1L);
      if (known >= 0 && known <= most) {
        return length;
      }
      Variable checked = program.createVariable();
      array.insertPrevious(
          call(array, "arrayLength", int.class, checked, length, constant(array, most)));
      return checked;
    }

    private Variable constant(Instruction before, int value) {
      IntegerConstantInstruction constant = new IntegerConstantInstruction();
      constant.setConstant(value);
      constant.setReceiver(program.createVariable());
      before.insertPrevious(constant);
      return constant.getReceiver();
    }

    private static Instruction call(
        Instruction at, String name, Class<?> type, Variable result, Variable... arguments) {
      return call(
          at, new MethodReference(Arithmetic.class, name, type, type, type), result, arguments);
    }

    private static Instruction call(
        Instruction at, MethodReference method, Variable result, Variable... arguments) {
      InvokeInstruction call = new InvokeInstruction();
      call.setType(InvocationType.SPECIAL);
      call.setMethod(method);
      call.setArguments(arguments);
      call.setReceiver(result);
      call.setLocation(at.getLocation());
      return call;
    }
  }
}
