package wasmill.udf;

/** Handles a key's records with states and timers. A job runs it as {@code process}. */
public abstract class KeyedProcessFunction<K, I, O> extends AbstractKeyedFunction<K, O> {
  public abstract void processElement(I value, Context ctx, Collector<O> out) throws Exception;
}
