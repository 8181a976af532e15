package wasmill.udf;

/** A function with an {@link #open} hook and a {@link RuntimeContext}. */
public abstract class RichFunction implements UserFunction {
  private transient RuntimeContext runtimeContext;

  /** Runs once in each instance, before any record. An exception here refuses the job. */
  public void open(OpenContext openContext) throws Exception {}

  public final RuntimeContext getRuntimeContext() {
    if (runtimeContext == null) {
      throw new IllegalStateException("the runtime context is not there before open");
    }
    return runtimeContext;
  }

  /** Called by the runtime, or by a unit test, before {@link #open}. */
  public final void setRuntimeContext(RuntimeContext runtimeContext) {
    this.runtimeContext = runtimeContext;
  }
}
