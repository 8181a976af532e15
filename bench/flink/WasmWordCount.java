import java.nio.file.Path;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import wasmill.flink.Wasm;
import wasmill.flink.WasmFunction;
import wasmill.flink.WasmModule;
import wasmill.flink.WasmRecord;
import wasmill.flink.WasmWindow;

/**
 * {@link WordCount} with both functions in Wasm: {@code windowed|rolling|printed FOLDER MODULE}.
 */
public final class WasmWordCount {
  private WasmWordCount() {}

  public static void main(String[] args) throws Exception {
    StreamExecutionEnvironment env = Local.environment();
    boolean windowed = args[0].equals("windowed");
    DataStream<String> lines =
        windowed ? WordCount.stamped(env, args[1]) : WordCount.plain(env, args[1]);
    WasmModule module = WasmModule.load(Path.of(args[2]));
    DataStream<WasmRecord> words =
        Wasm.flatMap(lines.map(WasmRecord::ofText), module.function("split"));
    WasmFunction add = module.function("add");
    switch (args[0]) {
      case "windowed" -> print(Wasm.reduce(words, add, WasmWindow.of(WordCount.WINDOWS)));
      case "rolling" -> Wasm.reduce(words, add).sinkTo(new DiscardingSink<>());
      case "printed" -> print(Wasm.reduce(words, add));
      default -> throw new IllegalArgumentException("there is no job " + args[0]);
    }
    env.execute(args[0]);
  }

  private static void print(DataStream<WasmRecord> counts) {
    counts
        .map(count -> Tuple2.of(count.key().toString(), count.asLong()))
        .returns(Types.TUPLE(Types.STRING, Types.LONG))
        .sinkTo(new StdoutSink());
  }
}
