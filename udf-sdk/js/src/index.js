export { aggregate, filter, flatMap, key, map, process, reduce } from "./kinds.js";
export { listState, mapState, valueState } from "./states/declaration.js";
export { bytes, f64, i64, nullable, text } from "./values/scalars.js";
export { array, bool, json, object, optional } from "./values/shapes.js";
