// Wasmill's SDK for AssemblyScript. Register functions at the top level of the entry file.

export { Collector, Output, RecordBuilder } from "./src/collector";
export { Config } from "./src/config";
export { context } from "./src/context";
export { Definition } from "./src/definition";
export { flatMap, map } from "./src/flat-map";
export { Json } from "./src/json";
export { reduce } from "./src/reduce";
export { reject } from "./src/reply";
export { now } from "./src/system";
