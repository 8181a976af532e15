package wasmill.udf.compiler;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.teavm.model.BasicBlock;
import org.teavm.model.ClassHolderSource;
import org.teavm.model.FieldReference;
import org.teavm.model.Instruction;
import org.teavm.model.MethodHolder;
import org.teavm.model.PreOptimizingClassHolderSource;
import org.teavm.model.ReferenceCache;
import org.teavm.model.ValueType;
import org.teavm.model.Variable;
import org.teavm.model.instructions.AssignInstruction;
import org.teavm.model.instructions.CastInstruction;
import org.teavm.model.instructions.ClassConstantInstruction;
import org.teavm.model.instructions.GetFieldInstruction;
import org.teavm.model.instructions.InvokeInstruction;
import org.teavm.model.instructions.StringConstantInstruction;
import org.teavm.model.util.DefinitionExtractor;
import org.teavm.parsing.ClasspathClassHolderSource;
import wasmill.udf.Declaration;
import wasmill.udf.Udf;

/**
 * Finds a function's state descriptors and output tags in its bytecode.
 *
 * <p>Flink's functions create these in {@code open}, which cannot run at build time, since it may
 * need a config and files. So this evaluates just the expressions that make them.
 */
final class DeclarationFinder {
  private final ClassHolderSource classes =
      new PreOptimizingClassHolderSource(new ClasspathClassHolderSource(new ReferenceCache()));

  List<Declaration> find(Class<?> function) {
    List<Declaration> found = new ArrayList<>();
    for (Class<?> owner = function;
        owner != Object.class && owner.getPackage() != Udf.class.getPackage();
        owner = owner.getSuperclass()) {
      for (MethodHolder method : classes.get(owner.getName()).getMethods()) {
        if (method.getProgram() != null) {
          new Evaluator(method).addDeclarations(found);
        }
      }
    }
    return found;
  }

  private static Class<?> load(ValueType type) {
    return java.lang.invoke.MethodType.fromMethodDescriptorString(
            "()" + type, DeclarationFinder.class.getClassLoader())
        .returnType();
  }

  /** Evaluates the variables of one method, each of which is assigned once. */
  private final class Evaluator {
    private final MethodHolder method;

    /**
     * The instruction that gives each variable its value. For a new object it is the constructor.
     */
    private final Map<Variable, Instruction> definitions = new LinkedHashMap<>();

    Evaluator(MethodHolder method) {
      this.method = method;
      DefinitionExtractor extractor = new DefinitionExtractor();
      for (BasicBlock block : method.getProgram().getBasicBlocks()) {
        for (Instruction instruction : block) {
          instruction.acceptVisitor(extractor);
          for (Variable variable : extractor.getDefinedVariables()) {
            definitions.put(variable, instruction);
          }
          if (instruction instanceof InvokeInstruction call
              && isConstructor(call)
              && call.getInstance().getIndex() != 0) {
            definitions.put(call.getInstance(), call);
          }
        }
      }
    }

    void addDeclarations(List<Declaration> found) {
      definitions.forEach(
          (variable, instruction) -> {
            if (!isDeclaration(instruction)) {
              return;
            }
            try {
              if (evaluate(variable) instanceof Declaration declaration) {
                found.add(declaration);
              }
            } catch (ReflectiveOperationException | LinkageError e) {
              throw new BuildException(
                  "cannot evaluate "
                      + place(instruction)
                      + ": "
                      + (e.getCause() == null ? e : e.getCause()));
            } catch (BuildException e) {
              throw e.in(place(instruction));
            }
          });
    }

    private boolean isDeclaration(Instruction instruction) {
      ValueType type = null;
      if (instruction instanceof GetFieldInstruction read && read.getInstance() == null) {
        type = read.getFieldType();
      } else if (instruction instanceof InvokeInstruction call && isConstructor(call)) {
        type = ValueType.object(call.getMethod().getClassName());
      } else if (instruction instanceof InvokeInstruction call && isConstantGetter(call)) {
        type = call.getMethod().getReturnType();
      }
      return type instanceof ValueType.Object object
          && classes.isSuperType(Declaration.class.getName(), object.getClassName()).orElse(false);
    }

    /** How Kotlin reads a top-level property, or one of an object. */
    private boolean isConstantGetter(InvokeInstruction call) {
      return call.getArguments().isEmpty()
          && (call.getInstance() == null
              || definitions.get(call.getInstance()) instanceof GetFieldInstruction read
                  && read.getInstance() == null);
    }

    private boolean isConstructor(InvokeInstruction call) {
      return call.getMethod().getName().equals("<init>");
    }

    private Object evaluate(Variable variable) throws ReflectiveOperationException {
      Instruction instruction = definitions.get(variable);
      if (instruction instanceof StringConstantInstruction constant) {
        return constant.getConstant();
      } else if (instruction instanceof ClassConstantInstruction constant) {
        return load(constant.getConstant());
      } else if (instruction instanceof CastInstruction cast) {
        return evaluate(cast.getValue());
      } else if (instruction instanceof AssignInstruction assignment) {
        return evaluate(assignment.getAssignee());
      } else if (instruction instanceof GetFieldInstruction read && read.getInstance() == null) {
        FieldReference declared = classes.resolve(read.getField()).getReference();
        Field field =
            ModuleModel.load(declared.getClassName()).getDeclaredField(declared.getFieldName());
        field.setAccessible(true);
        return field.get(null);
      } else if (instruction instanceof InvokeInstruction call
          && (isConstructor(call) || call.getInstance() == null || isConstantGetter(call))) {
        return invoke(call);
      }
      throw new BuildException("the name and the type of a state or an output must be constants");
    }

    private Object invoke(InvokeInstruction call) throws ReflectiveOperationException {
      Class<?> owner = ModuleModel.load(call.getMethod().getClassName());
      Class<?>[] types =
          Stream.of(call.getMethod().getParameterTypes())
              .map(DeclarationFinder::load)
              .toArray(Class<?>[]::new);
      Object[] arguments = new Object[types.length];
      for (int i = 0; i < arguments.length; i++) {
        // An anonymous tag or hint takes the function around it, and does not use it.
        Variable argument = call.getArguments().get(i);
        arguments[i] =
            argument.getIndex() == 0 && owner.isAnonymousClass() ? null : evaluate(argument);
      }
      if (isConstructor(call)) {
        Constructor<?> constructor = owner.getDeclaredConstructor(types);
        constructor.setAccessible(true);
        return constructor.newInstance(arguments);
      }
      Method target = owner.getDeclaredMethod(call.getMethod().getName(), types);
      target.setAccessible(true);
      return target.invoke(
          call.getInstance() == null ? null : evaluate(call.getInstance()), arguments);
    }

    private String place(Instruction instruction) {
      return Problems.frame(method.getReference(), instruction.getLocation());
    }
  }
}
