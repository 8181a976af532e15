// The further functions of an SDK with every kind and hook. ../../kinds.test.toml tests them.

import { Clock, Collector, Json, Output, State, Timer, context, reject, timers } from "../sdk";
import { aggregate, filter, flatMap, map, process } from "../sdk";

map<Json, Json>("echo_json", (value) => value);
map<string, i64>("now", () => Date.now());

map<string, string>("initial", (word) => word.substring(0, word.codePointAt(0) > 0xffff ? 2 : 1));

const negative = new Output<string>("negative");

flatMap<i64, i64>("route", (number, out) => {
  if (number < 0) negative.emit(number.toString());
  else out.emit(number);
}).output(negative);

flatMap<Uint8Array | null, Uint8Array | null>("forward", (value, out) => {
  out.record().headers(context.headers).emit(value);
});

flatMap<string, string>("strip", (value, out) => {
  out.record().noKey().noTime().emit(value);
});

let stop: string[] = [];

filter<string>("is_rare", (word) => !stop.includes(word)).open((config) => {
  stop = config.file<string>("stop").split("\n");
});

class Report {
  constructor(
    public key: string,
    public sum: i64,
    public count: i64,
    public window: i64[] | null,
  ) {}
}

class Stats {
  sum: i64 = 0;
  count: i64 = 0;

  /** Changes the accumulator before it fails, so that the SDK has something to take back. */
  add(value: i64): void {
    this.sum += value;
    this.count++;
    if (value < 0) reject("asked to fail");
  }

  merge(other: Stats): void {
    this.sum += other.sum;
    this.count += other.count;
  }

  result(out: Collector<Report>): void {
    const report = new Report(context.key, this.sum, this.count, null);
    const window = context.window;
    if (window) report.window = [window.start, window.end, window.firing];
    out.emit(report);
  }
}

aggregate<i64, Stats, Report>("stats");

class Seen {
  constructor(public count: i64 = 0) {}
}

const seen = new State<Seen>().migrate<i64>(1, (count) => new Seen(count));

process<string, string>("alarm", alarm).state(seen).stateVersion(2).onTimer(ring);

/**
 * Counts a key's records, and takes orders: `event TIME`, `processing TIME`, `cancel TIME`,
 * `clear`, `watermark`, and `bad`, which fails after a change of each sort.
 */
function alarm(order: string, out: Collector<string>): void {
  const count = seen.get(new Seen()).count + 1;
  seen.set(new Seen(count));
  out.emit(`${context.key} ${count}`);
  const time = i64.parse(order.substring(order.indexOf(" ") + 1));
  if (order.startsWith("event ")) timers.set(Clock.Event, time, "wake");
  if (order.startsWith("processing ")) timers.set(Clock.Processing, time, "wake");
  if (order.startsWith("cancel ")) timers.cancel(Clock.Event, time, "wake");
  if (order == "clear") seen.clear();
  if (order == "watermark") out.emit(context.watermark.toString());
  if (order == "bad") {
    timers.set(Clock.Event, 1, "never");
    reject("asked to fail");
  }
}

function ring(timer: Timer, out: Collector<string>): void {
  const clock = timer.clock == Clock.Event ? "event" : "processing";
  out.emit(`${timer.tag} ${clock} ${timer.time} ${seen.get(new Seen()).count}`);
}
