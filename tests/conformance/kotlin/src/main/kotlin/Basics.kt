// The functions that every SDK's conformance module has. basics.test.toml tests them.
package conformance

import wasmill.udf.*

abstract class Echo<T> : MapFunction<T, T> {
  override fun map(value: T): T = value
}

class EchoText : Echo<String>()

class EchoI64 : Echo<Long>()

class EchoF64 : Echo<Double>()

object EchoBytes : Echo<ByteArray>()

/** Emits before it fails, so that the SDK has something to take back. */
class Greet(private val greeting: String, private val times: Int = 1) :
  FlatMapFunction<String, String> {
  override fun flatMap(name: String, out: Collector<String>) {
    Log.info("greeting $name")
    repeat(times) { out.collect("$greeting $name") }
    when (name) {
      "bad" -> error("asked to fail")
      "crash" -> throw AssertionError("asked to crash")
      "spin" -> while (true) System.nanoTime()
      "flood" -> while (true) out.collect("x".repeat(1024))
    }
  }
}

/** Emits `KEY@TIME` under the value as its key, a millisecond later. */
class Stamp : ProcessFunction<String, String>() {
  override fun processElement(value: String, ctx: Context, out: Collector<String>) {
    val time = ctx.timestamp() ?: 0
    val key = runtimeContext.currentRecord().key()
    out.collect(Metadata().key(value).timestamp(time + 1), "$key@$time")
  }
}

class Join : ReduceFunction<String> {
  override fun reduce(joined: String, next: String): String {
    require(next != "bad") { "asked to fail" }
    return "$joined,$next"
  }
}
