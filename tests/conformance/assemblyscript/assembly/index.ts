// The functions that every SDK's conformance module has. ../../basics.test.toml tests them.

import { Collector, context, flatMap, map, reduce, reject } from "../sdk";
import "./kinds";
import "./states";

let greeting = "";
let times: i64 = 1;

map<string, string>("echo_text", (value) => value);
map<i64, i64>("echo_i64", (value) => value);
map<f64, f64>("echo_f64", (value) => value);
map<Uint8Array, Uint8Array>("echo_bytes", (value) => value);

flatMap<string, string>("greet", greet).open((config) => {
  greeting = config.require<string>("greeting");
  times = config.get<i64>("times", 1);
});

flatMap<string, string>("stamp", stamp);
reduce<string>("join", join);

/** Emits before it fails, so that the SDK has something to take back. */
function greet(name: string, out: Collector<string>): void {
  console.info(`greeting ${name}`);
  for (let i: i64 = 0; i < times; i++) out.emit(`${greeting} ${name}`);
  if (name == "bad") reject("asked to fail");
  if (name == "crash") throw new Error("asked to crash");
  while (name == "spin") continue;
  if (name == "flood") {
    const filler = "x".repeat(1024);
    for (;;) out.emit(filler);
  }
}

/** Emits `KEY@TIME` under the value as its key, a millisecond later. */
function stamp(value: string, out: Collector<string>): void {
  const record = out.record().key(value);
  record.time(context.time + 1).emit(`${context.key}@${context.time}`);
}

function join(joined: string, next: string): string {
  if (next == "bad") reject("asked to fail");
  return `${joined},${next}`;
}
