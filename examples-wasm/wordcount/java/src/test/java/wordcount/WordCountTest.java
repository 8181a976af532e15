package wordcount;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.junit.jupiter.api.Test;
import wasmill.udf.ListCollector;

/** {@code mvn test} runs these on the JVM. */
class WordCountTest {
  @Test
  void eachWordCountsOnce() {
    var out = new ListCollector<Long>();
    new WordCount.Split(true).flatMap("To  BE", out);
    assertEquals(List.of("to", "be"), out.keys());
    assertEquals(List.of(1L, 1L), out.values());
  }

  @Test
  void countsAddUp() {
    assertEquals(3L, new WordCount.Add().reduce(2L, 1L));
  }
}
