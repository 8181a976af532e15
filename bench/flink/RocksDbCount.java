import java.util.List;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.state.rocksdb.RocksDBConfigurableOptions;
import org.apache.flink.state.rocksdb.RocksDBOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.rocksdb.CompressionType;

/** The rolling word count with its state in RocksDB: {@code FOLDER BYTES_OF_MEMORY}. */
public final class RocksDbCount {
  private RocksDbCount() {}

  public static void main(String[] args) throws Exception {
    StreamExecutionEnvironment env = Local.environment(rocksDb(MemorySize.parse(args[1])));
    WordCount.words(WordCount.plain(env, args[0]), 2).map(new Count()).sinkTo(new StdoutSink());
    env.execute("count");
  }

  private static Configuration rocksDb(MemorySize budget) {
    Configuration config = new Configuration();
    config.set(StateBackendOptions.STATE_BACKEND, "rocksdb");
    config.set(TaskManagerOptions.MANAGED_MEMORY_SIZE, budget);
    config.set(RocksDBConfigurableOptions.USE_BLOOM_FILTER, true);
    // Whole indexes and filters do not fit in so small a cache, and would be read again and again.
    config.set(RocksDBOptions.USE_PARTITIONED_INDEX_FILTERS, true);
    // Random keys hardly compress, and Snappy would cost every read that misses the cache.
    config.set(
        RocksDBConfigurableOptions.COMPRESSION_PER_LEVEL, List.of(CompressionType.NO_COMPRESSION));
    // A memtable grows in blocks that follow from this. One past the budget is flushed at once.
    config.set(RocksDBConfigurableOptions.WRITE_BUFFER_SIZE, budget.divide(8));
    return config;
  }

  /** Keeps the count alone, where a reduce would store the word again beside it. */
  private static final class Count
      extends RichMapFunction<Tuple2<String, Long>, Tuple2<String, Long>> {
    private static final long serialVersionUID = 1L;
    private transient ValueState<Long> total;

    @Override
    public void open(OpenContext context) {
      total = getRuntimeContext().getState(new ValueStateDescriptor<>("total", Types.LONG));
    }

    @Override
    public Tuple2<String, Long> map(Tuple2<String, Long> word) throws Exception {
      Long before = total.value();
      if (before != null) {
        word.f1 += before;
      }
      total.update(word.f1);
      return word;
    }
  }
}
