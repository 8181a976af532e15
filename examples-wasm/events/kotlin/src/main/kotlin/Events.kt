// Reads JSON events such as {"user":"u1","amount":250,"ts":1700000000000}.
package events

import wasmill.udf.Collector
import wasmill.udf.FlatMapFunction
import wasmill.udf.Metadata
import wasmill.udf.ReduceFunction
import wasmill.udf.Udf

data class Event(val user: String, val amount: Long, val ts: Long)

class Parse : FlatMapFunction<Event, Long> {
  override fun flatMap(event: Event, out: Collector<Long>) {
    out.collect(Metadata().key(event.user).timestamp(event.ts), event.amount)
  }
}

@Udf(associative = true)
class Add : ReduceFunction<Long> {
  override fun reduce(total: Long, next: Long): Long = Math.addExact(total, next)
}
