package wasmill.udf.compiler;

import java.util.List;
import java.util.stream.Stream;
import wasmill.udf.AggregateFunction;
import wasmill.udf.FilterFunction;
import wasmill.udf.FlatMapFunction;
import wasmill.udf.KeySelector;
import wasmill.udf.KeyedCoProcessFunction;
import wasmill.udf.KeyedProcessFunction;
import wasmill.udf.MapFunction;
import wasmill.udf.ProcessFunction;
import wasmill.udf.ReduceFunction;
import wasmill.udf.runtime.FoldRunner;
import wasmill.udf.runtime.KeyedRunner;
import wasmill.udf.runtime.RecordRunner;

/** The interfaces that make a function, and which of their type arguments means what. */
enum FunctionKind {
  FLAT_MAP(FlatMapFunction.class, "flat_map", RecordRunner.class, "flatMap", 1, 0),
  MAP(MapFunction.class, "flat_map", RecordRunner.class, "map", 1, 0),
  FILTER(FilterFunction.class, "flat_map", RecordRunner.class, "filter", 0, 0),
  KEY_SELECTOR(KeySelector.class, "flat_map", RecordRunner.class, "keySelector", 1, 0),
  PROCESS(ProcessFunction.class, "flat_map", RecordRunner.class, "process", 1, 0),
  REDUCE(ReduceFunction.class, "reduce", FoldRunner.class, "reduce", 0, 0),
  AGGREGATE(AggregateFunction.class, "aggregate", FoldRunner.class, "aggregate", 2, 0),
  KEYED_PROCESS(KeyedProcessFunction.class, "process", KeyedRunner.class, "create", 2, 1),
  KEYED_CO_PROCESS(KeyedCoProcessFunction.class, "process", KeyedRunner.class, "create", 3, 1, 2);

  final Class<?> api;
  final String abiName;
  final Class<?> runner;
  final String factory;
  final int output;
  final int[] inputs;

  FunctionKind(
      Class<?> api, String abiName, Class<?> runner, String factory, int output, int... inputs) {
    this.api = api;
    this.abiName = abiName;
    this.runner = runner;
    this.factory = factory;
    this.output = output;
    this.inputs = inputs;
  }

  static FunctionKind of(Class<?> type) {
    List<FunctionKind> kinds =
        Stream.of(values()).filter(it -> it.api.isAssignableFrom(type)).toList();
    if (kinds.size() != 1) {
      throw new BuildException(
          "a function implements one function interface, and this has " + kinds.size());
    }
    return kinds.get(0);
  }

  boolean isKeyedProcess() {
    return runner == KeyedRunner.class;
  }
}
