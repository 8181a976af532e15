// The functions of an SDK with named states. states.test.toml tests them.
package conformance

import wasmill.udf.*

private fun Iterable<*>.joined() = joinToString(" ")

private fun Any?.orNone() = this?.toString() ?: "none"

/** Carries out a command on its states. `spoil` and `crash` write first, and then fail. */
class Store : KeyedProcessFunction<String, String, String>() {
  private lateinit var last: ValueState<String>
  private lateinit var items: ListState<Long>
  private lateinit var index: MapState<String, Long>
  private lateinit var ranks: MapState<Long, String>

  override fun open(context: OpenContext) {
    last = runtimeContext.getState(ValueStateDescriptor("last", String::class.java))
    items = runtimeContext.getListState(ListStateDescriptor("items", Long::class.java))
    index = runtimeContext.getMapState(MapStateDescriptor("index", Types.STRING, Types.LONG))
    ranks = runtimeContext.getMapState(MapStateDescriptor("ranks", Types.LONG, Types.STRING))
  }

  override fun processElement(command: String, ctx: Context, out: Collector<String>) {
    val words = command.split(' ')
    fun number(at: Int) = words[at].toLong()
    when (words[0]) {
      "set" -> last.update(words[1])
      "unset" -> last.clear()
      "get" -> out.collect(last.value().orNone())
      "push" -> items += number(1)
      "fill" -> items.addAll((0..<number(1)).toList())
      "len" -> out.collect(items.size().toString())
      "range" -> out.collect(items.range(number(1), number(2)).joined())
      "trim" -> items.trim(number(1), number(2))
      "sum" -> out.collect(items.get().sum().toString())
      "clear" -> items.clear()
      "put" -> index[words[1]] = number(2)
      "at" -> out.collect(index[words[1]].orNone())
      "del" -> out.collect(index.remove(words[1]).toString())
      "size" -> out.collect(index.size().toString())
      "entries" -> out.collect(index.entries().joined())
      "rank" -> ranks[number(1)] = words[2]
      "ranks" -> out.collect(ranks.entriesFrom(number(1)).joined())
      "flush" -> ctx.timerService().registerEventTimeTimer(number(1))
      "spoil",
      "crash" -> {
        last.update("spoilt")
        items += -1
        index["spoilt"] = -1
        error("asked to $command")
      }
      else -> error("no such command")
    }
  }

  override fun onTimer(time: Long, ctx: OnTimerContext, out: Collector<String>) {
    out.collect(items.get().joined())
    items.clear()
  }
}

@Udf(stateVersion = 2)
class Relabel : KeyedProcessFunction<String, String, String>() {
  private val labels by lazy { runtimeContext.getListState(LABELS) }
  private val kept by lazy { runtimeContext.getState(ValueStateDescriptor("kept", Types.LONG)) }

  override fun processElement(label: String, ctx: Context, out: Collector<String>) {
    labels += label
    out.collect("${kept.value().orNone()} ${labels.get().joined()}")
  }

  @Migrate(from = 1, state = "labels") fun markAsOld(label: String) = "v1:$label"

  companion object {
    val LABELS = ListStateDescriptor("labels", Types.STRING)
  }
}

class Visitors : RichAggregateFunction<String, Long, String>() {
  private lateinit var seen: MapState<String, Long>

  override fun open(context: OpenContext) {
    seen = runtimeContext.getMapState(MapStateDescriptor("seen", Types.STRING, Types.LONG))
  }

  override fun createAccumulator() = 0L

  override fun add(name: String, total: Long): Long {
    seen[name] = (seen[name] ?: 0) + 1
    require(name != "fail") { "asked to fail" }
    return total + 1
  }

  override fun merge(total: Long, other: Long): Long {
    for ((name, visits) in seen.other()) {
      seen[name] = (seen[name] ?: 0) + visits
    }
    return total + other
  }

  override fun getResult(total: Long) = "$total ${seen.entries().joined()}"
}

/** Appends so many numbers to its plain state. For a negative count it appends one, and fails. */
class Bulky : KeyedProcessFunction<String, String, Int>() {
  private lateinit var state: ValueState<List<Int>>

  override fun open(context: OpenContext) {
    state = runtimeContext.getState(PlainStateDescriptor(typeInfo<List<Int>>()))
  }

  override fun processElement(text: String, ctx: Context, out: Collector<Int>) {
    val count = text.toInt()
    val numbers = state.value().orEmpty() + (0..<Math.abs(count))
    state.update(numbers)
    require(count >= 0) { "asked to fail" }
    out.collect(numbers.size)
  }
}

class IsNew : KeyedProcessFunction<String, String, Long>() {
  private val state by lazy { runtimeContext.getState(PlainStateDescriptor(Types.LONG)) }

  override fun processElement(value: String, ctx: Context, out: Collector<Long>) {
    out.collect(if (state.value() == null) 1 else 0)
    state.update(1)
  }
}
