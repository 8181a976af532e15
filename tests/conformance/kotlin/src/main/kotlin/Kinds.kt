// The further functions of an SDK with every kind and hook. kinds.test.toml tests them.
package conformance

import wasmill.udf.*

class EchoJson : Echo<Any>()

class Initial : KeySelector<String, String> {
  override fun getKey(word: String) = word.take(if (word.hasSurrogatePairAt(0)) 2 else 1)
}

val NEGATIVE = OutputTag("negative", String::class.java)

class Route : ProcessFunction<Long, Long>() {
  override fun processElement(number: Long, ctx: Context, out: Collector<Long>) {
    if (number < 0) ctx.output(NEGATIVE, number.toString()) else out.collect(number)
  }
}

class Forward : RichFlatMapFunction<ByteArray?, ByteArray?>() {
  override fun flatMap(value: ByteArray?, out: Collector<ByteArray?>) {
    out.collect(Metadata().headers(runtimeContext.currentRecord().headers()), value)
  }
}

class Strip : FlatMapFunction<String, String> {
  override fun flatMap(value: String, out: Collector<String>) {
    out.collect(Metadata().noKey().noTimestamp(), value)
  }
}

class IsRare : RichFilterFunction<String>() {
  private lateinit var stop: Set<String>

  override fun open(context: OpenContext) {
    stop = context.readString("stop").lines().toSet()
  }

  override fun filter(word: String) = word !in stop
}

class Now : MapFunction<String, Long> {
  override fun map(value: String) = System.currentTimeMillis()
}

class Totals {
  var sum = 0L
  var count = 0L
}

data class Summary(val key: String, val sum: Long, val count: Long, val window: List<Long>?)

class Stats : RichAggregateFunction<Long, Totals, Summary>() {
  override fun createAccumulator() = Totals()

  /** Changes the accumulator before it fails, so that the SDK has something to take back. */
  override fun add(value: Long, totals: Totals) =
    totals.apply {
      sum += value
      count++
      require(value >= 0) { "asked to fail" }
    }

  override fun merge(totals: Totals, other: Totals) =
    totals.apply {
      sum += other.sum
      count += other.count
    }

  override fun getResult(totals: Totals): Summary {
    val current = runtimeContext.currentRecord()
    val window = current.window()?.let { listOf(it.start, it.end, it.firing.toLong()) }
    return Summary(current.key(), totals.sum, totals.count, window)
  }
}

data class Seen(val count: Long)

/**
 * Counts a key's records, and takes orders: `event TIME`, `processing TIME`, `cancel TIME`,
 * `clear`, and `bad`, which fails after a change of each sort.
 */
@Udf(stateVersion = 2)
class Alarm : KeyedProcessFunction<String, String, String>() {
  private lateinit var seen: ValueState<Seen>
  private val count
    get() = seen.value()?.count ?: 0

  override fun open(context: OpenContext) {
    seen = runtimeContext.getState(PlainStateDescriptor(Seen::class.java))
  }

  override fun processElement(order: String, ctx: Context, out: Collector<String>) {
    seen.update(Seen(count + 1))
    out.collect("${ctx.currentKey} $count")
    val timers = ctx.timerService()
    val time = order.substringAfter(' ', "0").toLong()
    when (order.substringBefore(' ')) {
      "event" -> timers.registerTimer(TimeDomain.EVENT_TIME, time, "wake")
      "processing" -> timers.registerTimer(TimeDomain.PROCESSING_TIME, time, "wake")
      "cancel" -> timers.deleteTimer(TimeDomain.EVENT_TIME, time, "wake")
      "clear" -> seen.clear()
      "watermark" -> out.collect(timers.currentWatermark().toString())
      "bad" -> {
        timers.registerEventTimeTimer(1)
        error("asked to fail")
      }
    }
  }

  override fun onTimer(time: Long, ctx: OnTimerContext, out: Collector<String>) {
    val clock = if (ctx.timeDomain() == TimeDomain.EVENT_TIME) "event" else "processing"
    out.collect("${ctx.tag()} $clock $time $count")
  }

  @Migrate(from = 1) fun fromNumber(count: Long) = Seen(count)
}
