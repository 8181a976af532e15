package wasmill.udf;

/** Like a {@link FlatMapFunction}, with a context. A job runs it as {@code flat_map}. */
public abstract class ProcessFunction<I, O> extends RichFunction {
  public abstract void processElement(I value, Context ctx, Collector<O> out) throws Exception;

  /** The record at hand, and the side outputs. */
  public class Context {
    /** The record's timestamp in epoch milliseconds, or null. */
    public Long timestamp() {
      return getRuntimeContext().currentRecord().timestamp();
    }

    /** Emits a record to a side output. */
    public <X> void output(OutputTag<X> tag, X value) {
      getRuntimeContext().getOutput(tag).collect(value);
    }
  }
}
