package wasmill.udf.compiler;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.teavm.model.ClassHierarchy;
import org.teavm.model.ReferenceCache;
import org.teavm.parsing.ClasspathClassHolderSource;
import wasmill.udf.AggregateFunction;
import wasmill.udf.Collector;
import wasmill.udf.FilterFunction;
import wasmill.udf.KeyedProcessFunction;
import wasmill.udf.ListStateDescriptor;
import wasmill.udf.Migrate;
import wasmill.udf.ValueStateDescriptor;

class FunctionModelTest {
  private static final DeclarationFinder FINDER = new DeclarationFinder();

  private static FunctionModel model(Class<?> type) {
    return new FunctionModel(type, FINDER.find(type));
  }

  /** Also generates its code, which is where the types of values are checked. */
  private static void assertRefused(Class<?> type, String words) {
    ClassHierarchy hierarchy =
        new ClassHierarchy(new ClasspathClassHolderSource(new ReferenceCache()));
    String message =
        assertThrows(
                BuildException.class,
                () -> new GlueGenerator(new ModuleModel(Set.of(), List.of(model(type))), hierarchy))
            .getMessage();
    assertTrue(message.contains(words), message);
  }

  abstract static class Keyed extends KeyedProcessFunction<String, String, String> {
    @Override
    public void processElement(String value, Context ctx, Collector<String> out) {}
  }

  abstract static class Reads<T> implements FilterFunction<T> {
    @Override
    public boolean filter(T value) {
      return true;
    }
  }

  static class Count implements AggregateFunction<String, Long, Long> {
    @Override
    public Long createAccumulator() {
      return 0L;
    }

    @Override
    public Long add(String value, Long count) {
      return count + 1;
    }

    @Override
    public Long getResult(Long count) {
      return count;
    }
  }

  static class MergingURLCount extends Count {
    @Override
    public Long merge(Long count, Long other) {
      return count + other;
    }
  }

  @Test
  void theClassGivesNameAndMerge() {
    assertEquals("merging_url_count", model(MergingURLCount.class).name);
    assertTrue(model(MergingURLCount.class).hasMerge());
    assertFalse(model(Count.class).hasMerge());
  }

  static class VariableName extends Keyed {
    Object state(String name) {
      return new ValueStateDescriptor<>(name, Long.class);
    }
  }

  static class TwoTypes extends Keyed {
    final Object first = new ValueStateDescriptor<>("count", Long.class);
    final Object second = new ListStateDescriptor<>("count", Long.class);
  }

  static class StateInFilter extends Reads<String> {
    final Object state = new ValueStateDescriptor<>("count", Long.class);
  }

  static class MigratesNothing extends Keyed {
    @Migrate(from = 1, state = "lost")
    long migrate(long old) {
      return old;
    }
  }

  @Test
  void wrongStatesAreExplained() {
    assertRefused(VariableName.class, "VariableName.state(FunctionModelTest.java:");
    assertRefused(TwoTypes.class, "`count` is declared twice");
    assertRefused(StateInFilter.class, "make it a KeyedProcessFunction");
    assertRefused(MigratesNothing.class, "a state that the function does not have");
  }

  record Task(Runnable work) {}

  static class ReadsTask extends Reads<List<Task>> {}

  static class ReadsOddMap extends Reads<Map<Double, String>> {}

  class Inner extends Reads<String> {}

  @Test
  void wrongTypesAreExplained() {
    assertRefused(ReadsTask.class, "Task.work: java.lang.Runnable has no JSON form");
    assertRefused(ReadsOddMap.class, "not a java.lang.Double");
    assertRefused(Inner.class, "make it static");
  }
}
