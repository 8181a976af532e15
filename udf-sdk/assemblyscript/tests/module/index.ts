// What the conformance module leaves out.

import { Box, Header, Json, Output, context, filter, flatMap, map, now } from "../../index";
import "./json";
import "./state";

map<string | null, string | null>("echo_text", (value) => value);
map<Box<i64> | null, Box<i64> | null>("echo_box", (value) => value);
map<Uint8Array, f64>("random", () => Math.random());
map<Uint8Array, i64[]>("now", () => [now(), Date.now()]);
filter<string>("is_long", (word) => word.length > 1);

const negative = new Output<string>("negative");

flatMap<i64, i64>("route", (number, out) => {
  if (number < 0) negative.record().noKey().time(5).emit(`${number} ${context.key}`);
  else out.emitKeyed("é", number);
}).output(negative);

flatMap<string, string>("stray", (text) => {
  negative.emit(text);
});

flatMap<string, Array<string | null>>("describe", (_value, out) => {
  const record = out.record().key("replaced").keyBytes(context.keyBytes);
  record.headers(context.headers).headers([Header.ofText("by", "é")]);
  record.emit([context.previousKey, context.inputIndex.toString(), context.headers[0].text]);
});

let settings = "";

map<string, string>("settings", () => settings).open((config) => {
  const text = config.get<string>("text", "");
  const small = config.get<u8>("small", 0);
  const ratio = config.get<f64>("ratio", 0);
  const list = config.get<Json>("list", new Json("[]")).text;
  const sizes = config.get<i32[]>("sizes", []).join("+");
  settings = `${text}|${small}|${ratio}|${list}|${sizes}|${config.file<string>("notes")}`;
  console.warn("opened");
  trace("small", 1, small);
});
