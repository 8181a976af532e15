package wordcount

import org.junit.jupiter.api.Assertions.assertEquals
import org.junit.jupiter.api.Test
import wasmill.udf.ListCollector

/** `mvn test` runs these on the JVM. */
class WordCountTest {
  @Test
  fun eachWordCountsOnce() {
    val out = ListCollector<Long>()
    Split(lowercase = true).flatMap("To  BE", out)
    assertEquals(listOf("to", "be"), out.keys())
    assertEquals(listOf(1L, 1L), out.values())
  }

  @Test
  fun countsAddUp() {
    assertEquals(3, Add().reduce(2, 1))
  }
}
