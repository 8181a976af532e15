package wasmill.udf.compiler;

import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.teavm.model.ClassHierarchy;
import org.teavm.model.ElementModifier;
import org.teavm.model.MethodHolder;
import org.teavm.model.MethodReference;
import org.teavm.model.Variable;
import org.teavm.model.emit.ChooseEmitter;
import org.teavm.model.emit.ProgramEmitter;
import org.teavm.model.emit.ValueEmitter;
import org.teavm.model.instructions.ConstructInstruction;
import org.teavm.model.instructions.InvocationType;
import org.teavm.model.instructions.InvokeInstruction;

/** Writes the body of one method in TeaVM's intermediate code, which has no access checks. */
final class Emitter {
  final ProgramEmitter program;

  Emitter(MethodHolder method, ClassHierarchy hierarchy) {
    method.getModifiers().remove(ElementModifier.NATIVE);
    program = ProgramEmitter.create(method, hierarchy);
  }

  /**
   * Returns a value for the case at the index in the first parameter. The list may grow meanwhile.
   */
  <T> void returnCase(List<T> cases, Function<T, ValueEmitter> body) {
    ChooseEmitter choice = program.choice(program.var(1, int.class));
    for (int i = 0; i < cases.size(); i++) {
      T item = cases.get(i);
      choice.option(i, () -> body.apply(item).returnValue());
    }
    choice.otherwise(() -> {}).constantNull(Object.class).returnValue();
  }

  ValueEmitter string(String text) {
    return text == null ? program.constantNull(String.class) : program.constant(text);
  }

  ValueEmitter array(Class<?> component, List<ValueEmitter> items) {
    ValueEmitter array = program.constructArray(component, items.size());
    for (int i = 0; i < items.size(); i++) {
      array.setElement(i, items.get(i));
    }
    return array;
  }

  /** Calls the public method that has this name and so many parameters, an instance included. */
  ValueEmitter call(Class<?> owner, String name, ValueEmitter... arguments) {
    Method method =
        Stream.of(owner.getMethods())
            .filter(
                it ->
                    it.getName().equals(name)
                        && it.getParameterCount() + (isStatic(it) ? 0 : 1) == arguments.length)
            .findFirst()
            .orElseThrow();
    return invoke(method, List.of(arguments));
  }

  ValueEmitter construct(Constructor<?> constructor, List<ValueEmitter> arguments) {
    ValueEmitter object = program.newVar(constructor.getDeclaringClass());
    ConstructInstruction allocation = new ConstructInstruction();
    allocation.setType(constructor.getDeclaringClass().getName());
    allocation.setReceiver(object.getVariable());
    program.addInstruction(allocation);
    invoke(constructor, Stream.concat(Stream.of(object), arguments.stream()).toList());
    return object;
  }

  /** The arguments begin with the instance, if there is one. Returns null for {@code void}. */
  ValueEmitter invoke(Executable target, List<ValueEmitter> arguments) {
    Class<?> result = target instanceof Method method ? method.getReturnType() : void.class;
    InvokeInstruction call = new InvokeInstruction();
    call.setType(InvocationType.SPECIAL);
    call.setMethod(reference(target));
    call.setInstance(isStatic(target) ? null : arguments.get(0).getVariable());
    call.setArguments(
        arguments.stream()
            .skip(isStatic(target) ? 0 : 1)
            .map(ValueEmitter::getVariable)
            .toArray(Variable[]::new));
    ValueEmitter value = result == void.class ? null : program.newVar(result);
    call.setReceiver(value == null ? null : value.getVariable());
    program.addInstruction(call);
    return value;
  }

  /** Casts an object to a type, and unboxes it if that is primitive. */
  ValueEmitter unbox(ValueEmitter object, Class<?> type) {
    if (!type.isPrimitive()) {
      return object.cast(type);
    }
    return object.cast(JavaType.of(type).raw()).invokeVirtual(type.getName() + "Value", type);
  }

  ValueEmitter box(ValueEmitter value, Class<?> type) {
    if (!type.isPrimitive()) {
      return value;
    }
    Class<?> wrapper = JavaType.of(type).raw();
    return program.invoke(wrapper, "valueOf", wrapper, program.var(value.getVariable(), type));
  }

  static MethodReference reference(Executable target) {
    Class<?> result = target instanceof Method method ? method.getReturnType() : void.class;
    Class<?>[] signature =
        Stream.concat(Stream.of(target.getParameterTypes()), Stream.of(result))
            .toArray(Class<?>[]::new);
    String name = target instanceof Method ? target.getName() : "<init>";
    return new MethodReference(target.getDeclaringClass(), name, signature);
  }

  static boolean isStatic(Executable target) {
    return Modifier.isStatic(target.getModifiers());
  }
}
