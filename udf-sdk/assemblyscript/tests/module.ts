// What the conformance module leaves out.

import { Json, Output, context, flatMap, map, now, reduce, reject } from "../index";

map<Json, Json>("echo_json", (value) => value);
map<string, Json>("as_json", (text) => new Json(text));
map<string | null, string | null>("echo_text", (value) => value);
map<Uint8Array, f64>("random", () => Math.random());
map<Uint8Array, i64>("now", () => now());

const negative = new Output<string>("negative");

flatMap<i64, i64>("route", (number, out) => {
  if (number < 0) negative.record().noKey().time(5).emit(`${number} ${context.key}`);
  else out.emitKeyed("é", number);
}).output(negative);

flatMap<string, string>("stray", (text) => {
  negative.emit(text);
});

reduce<Uint8Array>("count", (total, next) => {
  total[0]++;
  if (next.length == 0) reject("it is empty");
  return total;
});

let settings = "";

map<string, string>("settings", () => settings).open((config) => {
  const text = config.get<string>("text", "");
  const small = config.get<u8>("small", 0);
  const ratio = config.get<f64>("ratio", 0);
  const list = config.get<Json>("list", new Json("[]")).text;
  settings = `${text}|${small}|${ratio}|${list}|${config.file<string>("notes")}`;
  console.warn("opened");
  trace("small", 1, small);
});
