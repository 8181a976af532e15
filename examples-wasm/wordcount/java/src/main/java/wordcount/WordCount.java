package wordcount;

import java.util.StringTokenizer;
import wasmill.udf.Collector;
import wasmill.udf.Default;
import wasmill.udf.FlatMapFunction;
import wasmill.udf.ReduceFunction;
import wasmill.udf.Udf;

/** Splits lines into words, and adds up counts. A job names a class in snake case. */
public class WordCount {
  public static class Split implements FlatMapFunction<String, Long> {
    private final boolean lowercase;

    /** The parameters are the step's {@code config}. */
    public Split(@Default("false") boolean lowercase) {
      this.lowercase = lowercase;
    }

    @Override
    public void flatMap(String line, Collector<Long> out) {
      var words = new StringTokenizer(lowercase ? line.toLowerCase() : line);
      while (words.hasMoreTokens()) {
        out.collect(words.nextToken(), 1L);
      }
    }
  }

  @Udf(associative = true)
  public static class Add implements ReduceFunction<Long> {
    @Override
    public Long reduce(Long total, Long next) {
      return Math.addExact(total, next);
    }
  }
}
