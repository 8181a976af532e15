// The functions of an SDK with named states. ../../states.test.toml tests them.

import { Clock, Collector, aggregate, process, reject, timers } from "../sdk";
import { ListState, MapIterator, MapState, State, ValueState } from "../sdk";

const last = new ValueState<string>("last");
const items = new ListState<i64>("items");
const index = new MapState<string, i64>("index");
const ranks = new MapState<i64, string>("ranks");

process<string, string>("store", store)
  .state(last)
  .state(items)
  .state(index)
  .state(ranks)
  .onTimer((_timer, out) => {
    out.emit(items.slice().join(" "));
    items.clear();
  });

/** Carries out a command on its states. `spoil` and `crash` write first, and then fail. */
function store(line: string, out: Collector<string>): void {
  const words = (line + "  ").split(" ");
  const command = words[0];
  const key = words[1];
  const first = i64.parse(words[1]);
  const second = i64.parse(words[2]);

  if (command == "set") last.set(key);
  else if (command == "unset") last.clear();
  else if (command == "get") out.emit(last.get("none"));
  else if (command == "push") items.push(first);
  else if (command == "fill") for (let item: i64 = 0; item < first; item++) items.push(item);
  else if (command == "len") out.emit(items.length.toString());
  else if (command == "range") out.emit(items.slice(first, second).join(" "));
  else if (command == "trim") items.trim(first, second);
  else if (command == "sum") out.emit(sumOfItems().toString());
  else if (command == "clear") items.clear();
  else if (command == "put") index.set(key, second);
  else if (command == "at") out.emit(index.has(key) ? index.get(key, 0).toString() : "none");
  else if (command == "del") out.emit(index.delete(key).toString());
  else if (command == "size") out.emit(index.size.toString());
  else if (command == "entries") out.emit(listed<string, i64>(index.entries()));
  else if (command == "rank") ranks.set(first, words[2]);
  else if (command == "ranks") out.emit(listed<i64, string>(ranks.entriesFrom(first)));
  else if (command == "flush") timers.set(Clock.Event, first);
  else if (command == "spoil" || command == "crash") spoil(command == "crash");
  else reject("no such command");
}

function spoil(crashes: bool): void {
  last.set("spoilt");
  items.push(-1);
  index.set("spoilt", -1);
  if (crashes) throw new Error("asked to crash");
  reject("asked to fail");
}

function sumOfItems(): i64 {
  let sum: i64 = 0;
  for (const item = items.values(); item.next();) sum += item.value;
  return sum;
}

function listed<K, V>(entries: MapIterator<K, V>): string {
  const pairs: string[] = [];
  while (entries.next()) pairs.push(`${entries.key}=${entries.value}`);
  return pairs.join(" ");
}

const labels = new ListState<string>("labels").migrate<string>(1, (label) => "v1:" + label);
const kept = new ValueState<i64>("kept");

process<string, string>("relabel", (label, out) => {
  labels.push(label);
  out.emit(`${kept.isEmpty ? "none" : kept.get(0).toString()} ${labels.slice().join(" ")}`);
})
  .state(labels)
  .state(kept)
  .stateVersion(2);

const seen = new MapState<string, i64>("seen");

class Visitors {
  count: i64 = 0;

  add(name: string): void {
    this.count++;
    seen.set(name, seen.get(name, 0) + 1);
    if (name == "fail") reject("asked to fail");
  }

  merge(other: Visitors): void {
    this.count += other.count;
    for (const entry = seen.merged.entries(); entry.next();) {
      seen.set(entry.key, seen.get(entry.key, 0) + entry.value);
    }
  }

  result(out: Collector<string>): void {
    out.emit(`${this.count} ${listed<string, i64>(seen.entries())}`);
  }
}

aggregate<string, Visitors, string>("visitors").state(seen);

const history = new State<i64[]>();

// Appends so many numbers to its plain state. For a negative count it appends one, and then fails.
process<string, i64>("bulky", (text, out) => {
  const count = i64.parse(text);
  const numbers = history.get([]);
  if (count < 0) numbers.push(count);
  for (let number: i64 = 0; number < count; number++) numbers.push(number);
  history.set(numbers);
  if (count < 0) reject("asked to fail");
  else out.emit(numbers.length);
}).state(history);

const mark = new State<i64>();

process<string, i64>("is_new", (_value, out) => {
  out.emit(i64(mark.isEmpty));
  mark.set(1);
}).state(mark);
