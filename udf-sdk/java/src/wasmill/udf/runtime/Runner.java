package wasmill.udf.runtime;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import wasmill.udf.Collector;
import wasmill.udf.CurrentRecord;
import wasmill.udf.Declaration;
import wasmill.udf.ListState;
import wasmill.udf.ListStateDescriptor;
import wasmill.udf.MapState;
import wasmill.udf.MapStateDescriptor;
import wasmill.udf.OutputTag;
import wasmill.udf.PlainStateDescriptor;
import wasmill.udf.RichFunction;
import wasmill.udf.RuntimeContext;
import wasmill.udf.ValueState;
import wasmill.udf.ValueStateDescriptor;
import wasmill.udf.codec.Bytes;
import wasmill.udf.codec.Codec;
import wasmill.udf.codec.DataException;
import wasmill.udf.codec.JsonReader;

/** Runs one function. This class has what all kinds share, and a subclass has the rest. */
public abstract class Runner implements RuntimeContext {
  final Binding binding;
  final Frames frames = new Frames();
  final Reply reply = new Reply();
  final Codec input;
  final Output output;

  /** The user's object, once it is open. */
  Object function;

  /** Whether {@link #frames} is at a record or a timer. */
  private boolean hasRecord;

  Runner(Binding binding) {
    this.binding = binding;
    input = binding.inputs.get(0);
    output = new Output(reply, Abi.RECORD, binding.output);
  }

  /** Answers the frames of any operation but {@code OPEN} and {@code MIGRATE}. */
  abstract void run(int op);

  final Reply call(int op, byte[] bytes, int length) {
    frames.reset(bytes, length);
    reply.clear();
    hasRecord = op != Abi.OPEN && op != Abi.MIGRATE;
    switch (op) {
      case Abi.OPEN -> open();
      case Abi.MIGRATE -> migrate();
      default -> run(op);
    }
    reply.finish();
    return reply;
  }

  /** Makes an exception the only answer to the input at hand. */
  final void fail(Throwable error) {
    if (error instanceof DataException) {
      reply.fail(error.getMessage(), "");
    } else {
      reply.fail(error.toString(), Traceback.of(error));
    }
  }

  private void open() {
    Map<String, byte[]> files = new HashMap<>();
    byte[] config = {'{', '}'};
    while (frames.next()) {
      switch (frames.tag()) {
        case Abi.CONFIG -> config = frames.valueBytes();
        case Abi.FILE -> files.put(frames.key(), frames.valueBytes());
        case Abi.REPLY_LIMIT -> reply.setLimit(Bytes.getLong(frames.valueBytes(), 0));
        default -> {}
      }
    }
    reply.answer(0);
    try {
      function = construct(config);
      if (function instanceof RichFunction rich) {
        rich.setRuntimeContext(this);
        rich.open(name -> file(files, name));
      }
    } catch (Throwable error) {
      fail(error);
    }
    files.clear();
  }

  private Object construct(byte[] config) {
    try {
      return new JsonReader().readDocument(binding.constructor, config, 0, config.length);
    } catch (DataException e) {
      throw new DataException("config: " + e.getMessage());
    }
  }

  private static byte[] file(Map<String, byte[]> files, String name) {
    if (!files.containsKey(name)) {
      throw new IllegalArgumentException("the module's `files` has no `" + name + "`");
    }
    return files.get(name);
  }

  private void migrate() {
    long version = 0;
    while (frames.next()) {
      if (frames.tag() == Abi.STATE_VERSION) {
        version = Bytes.getLong(frames.valueBytes(), 0);
      } else if (frames.tag() == Abi.STATE) {
        reply.answer(frames.index());
        try {
          migrateState(version);
        } catch (Throwable error) {
          fail(error);
        }
      }
    }
  }

  private void migrateState(long version) {
    String name = frames.textAttribute(Abi.STATE_NAME);
    for (Binding.Migration migration : binding.migrations) {
      if (migration.fromVersion() == version
          && migration.state().equals(name == null ? "" : name)) {
        Object value = callMigration(migration.method(), function, frames.value(migration.from()));
        reply.state(migration.to(), Objects.requireNonNull(value, "the migration returned null"));
        return;
      }
    }
    reply.state(frames.valueBytes());
  }

  /** The build generates this. */
  private static native Object callMigration(int method, Object function, Object old);

  @Override
  public final CurrentRecord currentRecord() {
    return record();
  }

  /** The frame at hand, for what a function may not do in {@code open} or a migration. */
  final Frames record() {
    if (!hasRecord) {
      throw new IllegalStateException("there is no current record, and so no key, here");
    }
    return frames;
  }

  @Override
  public <T> ValueState<T> getState(PlainStateDescriptor<T> descriptor) {
    throw undeclared(descriptor);
  }

  @Override
  public final <T> ValueState<T> getState(ValueStateDescriptor<T> descriptor) {
    return new HostValueState<>(channel(descriptor));
  }

  @Override
  public final <T> ListState<T> getListState(ListStateDescriptor<T> descriptor) {
    return new HostListState<>(channel(descriptor));
  }

  @Override
  public final <K, V> MapState<K, V> getMapState(MapStateDescriptor<K, V> descriptor) {
    return new HostMapState<>(channel(descriptor));
  }

  @Override
  @SuppressWarnings("unchecked") // The build has chosen the codec by the tag's type.
  public final <T> Collector<T> getOutput(OutputTag<T> tag) {
    int index = indexOf(tag, binding.sideOutputs);
    return (Collector<T>) new Output(reply, index + 1, binding.sideOutputs.get(index).value());
  }

  private StateChannel channel(Declaration state) {
    int index = indexOf(state, binding.namedStates);
    return new StateChannel(this, index, binding.namedStates.get(index));
  }

  private static int indexOf(Declaration declaration, List<Binding.Named> known) {
    for (int i = 0; i < known.size(); i++) {
      if (known.get(i).name().equals(declaration.getName())) {
        return i;
      }
    }
    throw undeclared(declaration);
  }

  private static IllegalArgumentException undeclared(Declaration declaration) {
    String name =
        declaration.getName().isEmpty() ? "a plain state" : "`" + declaration.getName() + "`";
    return new IllegalArgumentException(
        "the build did not find "
            + name
            + " in this function; create it in the function's class, or in a static field that the"
            + " class reads");
  }
}
