import { Clock, Collector, Json, ListState, MapState, State, context } from "../../index";
import { aggregate, process, reduce, reject, timers } from "../../index";

reduce<Uint8Array>("count", (total, next) => {
  total[0]++;
  if (next.length == 0) reject("it is empty");
  return total;
});

class Total {
  constructor(public sum: f64 = 0) {}

  add(value: f64): void {
    this.sum += value;
  }

  result(out: Collector<f64>): void {
    out.emit(this.sum);
  }
}

aggregate<f64, Total, f64>("total")
  .stateVersion(4, [3])
  .migrate<i64>(1, (sum) => new Total(f64(sum)))
  .migrate<string>(2, (sum) => new Total(parseFloat(sum)));

const words = new State<string[]>();

process<string, string>("collect", (word, out) => {
  const collected = words.get([]);
  collected.push(word);
  if (word != "unsaved") words.set(collected);
  if (word == "bad") reject("asked to fail");
  out.emit(words.get([]).join(" "));
}).state(words);

process<string, string>("stray_state", (word) => words.set([word]));
process<string, string>("stray_timer", () => timers.set(Clock.Event, 0));

process<string, string>("remind", (tag) => {
  timers.set(Clock.Processing, context.processingTime + 1, tag);
}).onTimer((timer, out) => out.emit(`${context.key} ${timer.tag} ${context.watermark}`));

process<string, string>("label", (name, out) => out.emit("name " + name))
  .input<Json>((value, out) => out.emit("json " + value.kind))
  .input<i64>((number, out) => out.emit(`number ${number}`));

const list = new ListState<string>("list");

// Takes the arguments of `slice`, `at` and `trim`.
process<i64[], string>("cut", (range, out) => {
  out.emit(list.slice(range[0], range[1]).join(" "));
  out.emit(list.at(range[0], "none"));
  list.trim(range[0], range[1]);
}).state(list);

const queue = new MapState<string, f64[]>("queue");

// Lists the keys. At the first one it adds a later key and removes another.
process<string, string>("drain", (_value, out) => {
  for (const entries = queue.entries(); entries.next();) {
    out.emit(entries.key);
    if (entries.key != "a") continue;
    queue.set("bb", []);
    queue.delete("c");
  }
}).state(queue);

process<string, string>("put_nan", (key) => queue.set(key, [NaN])).state(queue);
