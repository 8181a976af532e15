// Splits lines into words, and adds up counts. A job names a class in snake case.
package wordcount

import java.util.StringTokenizer
import wasmill.udf.Collector
import wasmill.udf.FlatMapFunction
import wasmill.udf.ReduceFunction
import wasmill.udf.Udf

/** The constructor's parameters are the step's `config`. */
class Split(private val lowercase: Boolean = false) : FlatMapFunction<String, Long> {
  override fun flatMap(line: String, out: Collector<Long>) {
    val words = StringTokenizer(if (lowercase) line.lowercase() else line)
    while (words.hasMoreTokens()) {
      out.collect(words.nextToken(), 1)
    }
  }
}

@Udf(associative = true)
class Add : ReduceFunction<Long> {
  override fun reduce(total: Long, next: Long): Long = Math.addExact(total, next)
}
