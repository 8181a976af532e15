// The functions that typed.test.toml tests. java/Typed.java has the same.

import java.math.BigDecimal
import java.time.Instant
import wasmill.udf.*

enum class Status {
  OPEN,
  PAID,
}

data class Item(val sku: String, val count: Int, val price: BigDecimal)

class Extra<A, B>(val f0: A, val f1: B)

data class Order(
  val id: Long,
  val status: Status,
  val items: List<Item>,
  val history: Map<Status, Set<Long>>,
  val parent: Order?,
  @JsonName("placed_at") val placedAt: Instant? = null,
  val channel: String = "web",
) {
  var extra: Extra<DoubleArray, Array<String>> = Extra(doubleArrayOf(), arrayOf())
  @Transient val cached = 7
}

class EchoOrder : MapFunction<Order, Order> {
  override fun map(order: Order) = order
}

class Share : MapFunction<Int, Long> {
  override fun map(people: Int) = share(people)

  private fun share(people: Int) = 100L / people
}

object Limits {
  val most = "many".toLong()
}

class Limit : MapFunction<Long, Long> {
  override fun map(amount: Long) = minOf(amount, Limits.most)
}

/** Keeps each key's largest amounts, and drops those under a limit from the second input. */
class Keep : KeyedCoProcessFunction<Long, Item, String, String>() {
  private val amounts by lazy {
    runtimeContext.getMapState(MapStateDescriptor("amounts", Types.INT, Types.BOOLEAN))
  }

  override fun processElement1(item: Item, ctx: Context, out: Collector<String>) {
    amounts[item.count] = true
  }

  override fun processElement2(limit: String, ctx: Context, out: Collector<String>) {
    amounts.keys().filter { it < limit.toInt() }.forEach(amounts::remove)
    out.collect("${ctx.currentKey + 1} ${amounts.size()}")
  }
}
