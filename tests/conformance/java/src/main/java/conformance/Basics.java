package conformance;

import java.io.IOException;
import wasmill.udf.Collector;
import wasmill.udf.Default;
import wasmill.udf.FlatMapFunction;
import wasmill.udf.Log;
import wasmill.udf.MapFunction;
import wasmill.udf.Metadata;
import wasmill.udf.ProcessFunction;
import wasmill.udf.ReduceFunction;

/** The functions that every SDK's conformance module has. basics.test.toml tests them. */
class Basics {
  abstract static class Echo<T> implements MapFunction<T, T> {
    @Override
    public T map(T value) {
      return value;
    }
  }

  static class EchoText extends Echo<String> {}

  static class EchoI64 extends Echo<Long> {}

  static class EchoF64 extends Echo<Double> {}

  static class EchoBytes extends Echo<byte[]> {}

  /** Emits before it fails, so that the SDK has something to take back. */
  record Greet(String greeting, @Default("1") long times)
      implements FlatMapFunction<String, String> {
    @Override
    public void flatMap(String name, Collector<String> out) throws IOException {
      Log.info("greeting " + name);
      for (long i = 0; i < times; i++) {
        out.collect(greeting + " " + name);
      }
      switch (name) {
        case "bad" -> throw new IOException("asked to fail");
        case "crash" -> throw new AssertionError("asked to crash");
        case "spin" -> {
          while (true) {
            System.nanoTime();
          }
        }
        case "flood" -> {
          while (true) {
            out.collect("x".repeat(1024));
          }
        }
        default -> {}
      }
    }
  }

  /** Emits {@code KEY@TIME} under the value as its key, a millisecond later. */
  static class Stamp extends ProcessFunction<String, String> {
    @Override
    public void processElement(String value, Context ctx, Collector<String> out) {
      long time = ctx.timestamp() == null ? 0 : ctx.timestamp();
      String key = getRuntimeContext().currentRecord().key();
      out.collect(new Metadata().key(value).timestamp(time + 1), key + "@" + time);
    }
  }

  static class Join implements ReduceFunction<String> {
    @Override
    public String reduce(String joined, String next) {
      if (next.equals("bad")) {
        throw new IllegalArgumentException("asked to fail");
      }
      return joined + "," + next;
    }
  }
}
