package wasmill.udf;

/**
 * A function's states and side outputs, and the record at hand. Only a keyed process function and
 * an aggregate have states.
 */
public interface RuntimeContext {
  /** The plain state of a keyed process function. */
  <T> ValueState<T> getState(PlainStateDescriptor<T> descriptor);

  <T> ValueState<T> getState(ValueStateDescriptor<T> descriptor);

  <T> ListState<T> getListState(ListStateDescriptor<T> descriptor);

  <K, V> MapState<K, V> getMapState(MapStateDescriptor<K, V> descriptor);

  <T> Collector<T> getOutput(OutputTag<T> tag);

  /** The record that the function is working on. What this returns changes with each record. */
  CurrentRecord currentRecord();
}
