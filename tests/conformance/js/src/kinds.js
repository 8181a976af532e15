// The further functions of an SDK with every kind and hook. `../../kinds.test.toml` tests them.

import {
  aggregate,
  bytes,
  filter,
  flatMap,
  i64,
  json,
  key,
  map,
  nullable,
  object,
  process,
  text,
} from "wasmill";

export const echo_json = map({ input: json, output: json }, (value) => value);

export const initial = key({ input: text }, ([first = ""]) => first);

export const route = flatMap(
  { input: i64, output: i64, outputs: { negative: text } },
  (number, out, { outputs }) => {
    if (number < 0) outputs.negative.emit(String(number));
    else out.emit(number);
  },
);

export const forward = flatMap(
  { input: nullable(bytes), output: nullable(bytes) },
  (value, out, { headers }) => out.emit(value, { headers }),
);

export const strip = flatMap({ input: text, output: text }, (value, out) => {
  out.emit(value, { key: null, time: null });
});

export const is_rare = filter(
  { input: text, open: (_config, files) => new Set(files.text("stop").match(/[^\r\n]+/g)) },
  (word, { config: stop }) => !stop.has(word),
);

/** The language's own clock, in epoch milliseconds. */
export const now = map({ input: text, output: i64 }, () => Date.now());

export const stats = aggregate(
  { input: i64, output: json, state: object({ sum: i64, count: i64 }) },
  {
    create: () => ({ sum: 0n, count: 0n }),
    // Changes the accumulator before it fails, so that the SDK has something to take back.
    add(stats, value) {
      stats.sum += value;
      stats.count++;
      if (value < 0) throw new Error("asked to fail");
      return stats;
    },
    merge: (stats, other) => ({ sum: stats.sum + other.sum, count: stats.count + other.count }),
    result({ sum, count }, out, { key, window }) {
      out.emit({ count, key, sum, window: window && [window.start, window.end, window.firing] });
    },
  },
);

/**
 * A time as the other languages print it, which have no infinities.
 * @param {number} time
 */
function printed(time) {
  if (Number.isFinite(time)) return String(time);
  return String(time > 0 ? 2n ** 63n - 1n : -(2n ** 63n));
}

/**
 * Counts a key's records, and takes orders: `event TIME`, `processing TIME`, `cancel TIME`,
 * `clear`, and `bad`, which fails after a change of each sort.
 */
export const alarm = process(
  {
    input: text,
    output: text,
    state: object({ count: i64 }),
    stateVersion: 2,
    migrate: { 1: (old) => ({ count: old.read(i64) }) },
  },
  {
    onRecord(order, out, { key, state, timers, watermark }) {
      const seen = (state.value ??= { count: 0n });
      out.emit(`${key} ${++seen.count}`);
      const [verb, time = "no time"] = order.split(" ");
      if (verb === "event" || verb === "processing") timers.set(verb, BigInt(time), "wake");
      if (verb === "cancel") timers.cancel("event", BigInt(time), "wake");
      if (verb === "clear") state.value = null;
      if (verb === "watermark") out.emit(printed(watermark));
      if (verb === "bad") {
        timers.set("event", 1, "never");
        throw new Error("asked to fail");
      }
    },
    onTimer({ tag, clock, time }, out, { state }) {
      out.emit(`${tag} ${clock} ${printed(time)} ${state.value?.count ?? 0}`);
    },
  },
);
