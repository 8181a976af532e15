// Wasmill's SDK for AssemblyScript. Register functions at the top level of the entry file.

export { aggregate } from "./src/aggregate";
export { Box } from "./src/box";
export { Collector, Output, RecordBuilder } from "./src/collector";
export { Config } from "./src/config";
export { Window, context } from "./src/context";
export { Definition } from "./src/definition";
export { filter, flatMap, map } from "./src/flat-map";
export { Header } from "./src/headers";
export { Json } from "./src/json/json";
export { process } from "./src/process";
export { reduce } from "./src/reduce";
export { isRejected, reject } from "./src/reject";
export { ListIterator, ListState } from "./src/state/list";
export { MapIterator, MapState } from "./src/state/map";
export { State } from "./src/state/plain";
export { ValueState } from "./src/state/value";
export { now } from "./src/system";
export { Clock, Timer, timers } from "./src/timers";
