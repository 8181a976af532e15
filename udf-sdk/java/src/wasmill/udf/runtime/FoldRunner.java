package wasmill.udf.runtime;

import java.util.Objects;
import wasmill.udf.AggregateFunction;
import wasmill.udf.ReduceFunction;

/** Runs a reduce or an aggregate. The generated code calls the factories. */
@SuppressWarnings("unchecked") // The build has chosen the codecs by the function's types.
public abstract class FoldRunner extends RecordRunner {
  /** The run's accumulator as the host last saw it, or null. */
  private byte[] saved;

  /** The same with the inputs since, or null if it is still to be decoded. */
  private Object accumulator;

  private FoldRunner(Binding binding) {
    super(binding);
  }

  /** Folds the record or the merged accumulator at hand into one, which is null at first. */
  abstract Object fold(Object accumulator) throws Exception;

  @Override
  void onRecord() throws Exception {
    throw new IllegalStateException("only an aggregate has a result");
  }

  @Override
  final void run(int op) {
    if (op == Abi.RESULT) {
      super.run(op);
    } else if (op != Abi.APPLY) {
      scan();
    } else {
      try {
        apply();
      } catch (Throwable error) {
        // The accumulator may be half changed. The host calls again, and scan reports the error.
        reply.defer();
      }
    }
  }

  private void apply() throws Exception {
    accumulator = null;
    while (frames.next()) {
      if (frames.tag() == Abi.STATE) {
        endRun();
        beginRun();
      } else if (isInput()) {
        foldInput();
      }
    }
    endRun();
  }

  private void scan() {
    while (frames.next()) {
      if (frames.tag() == Abi.STATE) {
        beginRun();
      } else if (isInput()) {
        try {
          foldInput();
          reply.state(binding.state, accumulator);
          saved = reply.lastState();
        } catch (Throwable error) {
          fail(error);
          accumulator = null;
        }
      }
    }
  }

  private boolean isInput() {
    return frames.tag() == Abi.RECORD || frames.tag() == Abi.MERGE;
  }

  private void beginRun() {
    saved = frames.valueBytes();
    accumulator = null;
  }

  private void endRun() {
    if (accumulator != null) {
      reply.state(binding.state, accumulator);
    }
  }

  private void foldInput() throws Exception {
    reply.answer(frames.index());
    if (accumulator == null && saved != null) {
      accumulator = binding.state.decode(saved, 0, saved.length);
    }
    accumulator = Objects.requireNonNull(fold(accumulator), "the new accumulator is null");
  }

  public static Runner reduce(Binding binding) {
    return new FoldRunner(binding) {
      @Override
      Object fold(Object accumulator) throws Exception {
        Object value = frames.value(input);
        return accumulator == null
            ? value
            : ((ReduceFunction<Object>) function).reduce(accumulator, value);
      }
    };
  }

  public static Runner aggregate(Binding binding) {
    return new FoldRunner(binding) {
      @Override
      Object fold(Object accumulator) throws Exception {
        Object current = accumulator != null ? accumulator : aggregate().createAccumulator();
        return frames.tag() == Abi.MERGE
            ? aggregate().merge(current, frames.value(binding.state))
            : aggregate().add(frames.value(input), current);
      }

      @Override
      void onRecord() throws Exception {
        Object result = aggregate().getResult(frames.value(binding.state));
        if (result != null) {
          output.collect(result);
        }
      }

      private AggregateFunction<Object, Object, Object> aggregate() {
        return (AggregateFunction<Object, Object, Object>) function;
      }
    };
  }
}
