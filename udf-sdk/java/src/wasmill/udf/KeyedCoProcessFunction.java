package wasmill.udf;

/** Like a {@link KeyedProcessFunction}, for a {@code process} step with two inputs. */
public abstract class KeyedCoProcessFunction<K, I1, I2, O> extends AbstractKeyedFunction<K, O> {
  /** Handles a record of the first entry of the step's {@code input}. */
  public abstract void processElement1(I1 value, Context ctx, Collector<O> out) throws Exception;

  /** Handles a record of the second. */
  public abstract void processElement2(I2 value, Context ctx, Collector<O> out) throws Exception;
}
