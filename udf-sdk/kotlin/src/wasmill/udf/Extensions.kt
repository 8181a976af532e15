package wasmill.udf

/** The type of a state or a side output, with its type arguments: `typeInfo<List<Long>>()`. */
inline fun <reified T> typeInfo(): TypeInformation<T> =
  TypeInformation.of(object : TypeHint<T>() {})

/** `state[key] = value`. */
operator fun <K, V> MapState<K, V>.set(key: K, value: V) = put(key, value)

/** `state += item`. */
operator fun <T> ListState<T>.plusAssign(item: T) = add(item)
