package wasmill.udf.runtime;

import java.util.Objects;
import wasmill.udf.FilterFunction;
import wasmill.udf.FlatMapFunction;
import wasmill.udf.KeySelector;
import wasmill.udf.MapFunction;
import wasmill.udf.ProcessFunction;

/** Runs the functions whose kind is {@code flat_map}. The generated code calls the factories. */
@SuppressWarnings("unchecked") // The build has chosen the codecs by the function's types.
public abstract class RecordRunner extends Runner {
  RecordRunner(Binding binding) {
    super(binding);
  }

  /** Answers the record at hand. */
  abstract void onRecord() throws Exception;

  @Override
  void run(int op) {
    while (frames.next()) {
      if (frames.tag() == Abi.RECORD) {
        reply.answer(frames.index());
        try {
          onRecord();
        } catch (Throwable error) {
          fail(error);
        }
      }
    }
  }

  public static Runner flatMap(Binding binding) {
    return new RecordRunner(binding) {
      @Override
      void onRecord() throws Exception {
        ((FlatMapFunction<Object, Object>) function).flatMap(frames.value(input), output);
      }
    };
  }

  public static Runner map(Binding binding) {
    return new RecordRunner(binding) {
      @Override
      void onRecord() throws Exception {
        output.collect(((MapFunction<Object, Object>) function).map(frames.value(input)));
      }
    };
  }

  public static Runner filter(Binding binding) {
    return new RecordRunner(binding) {
      @Override
      void onRecord() throws Exception {
        if (((FilterFunction<Object>) function).filter(frames.value(input))) {
          frames.copyTo(reply);
        }
      }
    };
  }

  public static Runner keySelector(Binding binding) {
    return new RecordRunner(binding) {
      @Override
      void onRecord() throws Exception {
        Object key = ((KeySelector<Object, Object>) function).getKey(frames.value(input));
        output.collect(Objects.requireNonNull(key, "the key is null"));
      }
    };
  }

  public static Runner process(Binding binding) {
    return new RecordRunner(binding) {
      @Override
      void onRecord() throws Exception {
        var process = (ProcessFunction<Object, Object>) function;
        process.processElement(frames.value(input), process.new Context(), output);
      }
    };
  }
}
