package wasmill.udf.compiler;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.teavm.model.ClassHierarchy;
import org.teavm.model.ClassHolder;
import org.teavm.model.ClassHolderTransformer;
import org.teavm.model.ClassHolderTransformerContext;
import org.teavm.model.ElementModifier;
import org.teavm.model.MethodHolder;
import org.teavm.model.MethodReader;
import org.teavm.model.emit.ProgramEmitter;
import org.teavm.model.emit.ValueEmitter;
import org.teavm.model.util.ProgramUtils;
import wasmill.udf.codec.ObjectCodec;
import wasmill.udf.runtime.Binding;
import wasmill.udf.runtime.Guest;
import wasmill.udf.runtime.Runner;

/** Gives the runtime's native methods the bodies that join it to a module's functions. */
final class GlueGenerator implements ClassHolderTransformer {
  private final ModuleModel module;
  private final ObjectTypes objects = new ObjectTypes();
  private final List<Method> migrations = new ArrayList<>();

  /** The generated methods, by class. */
  private final Map<String, List<MethodHolder>> methods = new HashMap<>();

  GlueGenerator(ModuleModel module, ClassHierarchy hierarchy) {
    this.module = module;
    emitRunners(emitter(Guest.class, "createRunner", hierarchy));
    emitMigrations(emitter(Runner.class, "callMigration", hierarchy));
    objects.emitMembers(emitter(ObjectCodec.class, "members", hierarchy));
    objects.emitCreate(emitter(ObjectCodec.class, "create", hierarchy));
    objects.emitValues(emitter(ObjectCodec.class, "values", hierarchy));
  }

  @Override
  public void transformClass(ClassHolder type, ClassHolderTransformerContext context) {
    for (MethodHolder generated : methods.getOrDefault(type.getName(), List.of())) {
      MethodHolder method = type.getMethod(generated.getDescriptor());
      method.getModifiers().remove(ElementModifier.NATIVE);
      method.setProgram(ProgramUtils.copy(generated.getProgram()));
    }
  }

  private Emitter emitter(Class<?> owner, String name, ClassHierarchy hierarchy) {
    MethodReader declared =
        hierarchy.getClassSource().get(owner.getName()).getMethods().stream()
            .filter(it -> it.getName().equals(name) && it.hasModifier(ElementModifier.NATIVE))
            .findFirst()
            .orElseThrow();
    MethodHolder method = new MethodHolder(declared.getDescriptor());
    methods.computeIfAbsent(owner.getName(), key -> new ArrayList<>()).add(method);
    return new Emitter(method, hierarchy);
  }

  private void emitRunners(Emitter emitter) {
    emitter.returnCase(
        module.functions(),
        function -> {
          try {
            return runner(emitter, function);
          } catch (BuildException e) {
            throw e.in(function.type.getName());
          }
        });
  }

  private ValueEmitter runner(Emitter emitter, FunctionModel function) {
    ProgramEmitter program = emitter.program;
    CodecEmitter codecs = new CodecEmitter(emitter, objects);
    ValueEmitter constructor =
        emitter.call(
            ObjectCodec.class, "config", program.constant(objects.function(function.type)));
    ValueEmitter binding =
        emitter.construct(
            Binding.class.getConstructors()[0],
            List.of(constructor, codecs.value(function.output), codecs.value(function.state)));
    for (JavaType input : function.inputs) {
      emitter.call(Binding.class, "addInput", binding, codecs.value(input));
    }
    for (FunctionModel.Named output : function.sideOutputs.values()) {
      emitter.call(
          Binding.class,
          "addSideOutput",
          binding,
          emitter.string(output.name()),
          codecs.value(output.value()));
    }
    for (FunctionModel.Named state : function.namedStates.values()) {
      emitter.call(
          Binding.class,
          "addNamedState",
          binding,
          emitter.string(state.name()),
          codecs.value(state.key()),
          codecs.value(state.value()));
    }
    for (FunctionModel.Migration migration : function.migrations) {
      emitter.call(
          Binding.class,
          "addMigration",
          binding,
          program.constant(migrations.size()),
          emitter.string(migration.state()),
          program.constant(migration.fromVersion()),
          codecs.value(migration.from()),
          codecs.value(migration.to()));
      migrations.add(migration.method());
    }
    FunctionKind kind = function.kind;
    return kind.isKeyedProcess()
        ? emitter.call(kind.runner, kind.factory, binding, program.constant(function.keyType))
        : emitter.call(kind.runner, kind.factory, binding);
  }

  private void emitMigrations(Emitter emitter) {
    emitter.returnCase(
        migrations,
        method -> {
          ValueEmitter function = emitter.program.var(2, Object.class);
          ValueEmitter old =
              emitter.unbox(emitter.program.var(3, Object.class), method.getParameterTypes()[0]);
          List<ValueEmitter> arguments =
              Emitter.isStatic(method)
                  ? List.of(old)
                  : List.of(function.cast(method.getDeclaringClass()), old);
          return emitter.box(emitter.invoke(method, arguments), method.getReturnType());
        });
  }
}
