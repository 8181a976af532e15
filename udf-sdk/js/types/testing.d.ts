import type { EmitOptions, Given, Header, Timer, Type, Udf, Window } from "./index.js";

/** A record that a function emitted. It has only the members that the function set or cleared. */
export interface Emitted<T> {
  value: T;
  key?: string | null;
  time?: number | null;
  headers?: Header[];
  /** The name of its output, if that is not the main one. */
  output?: string;
}

/** What a function finds in its context. */
export interface Circumstances {
  /** The default is no key, which for state and timers is the empty one. */
  key?: string;
  time?: number;
  headers?: EmitOptions["headers"];
  window?: Window;
  previousKey?: string;
  inputIndex?: number;
  watermark?: number;
  processingTime?: number;
}

/** An opened function, with each key's state and timers. A call that fails throws, and changes nothing. */
export interface Harness<Input, Output, State> {
  /** Gives the function a record. A `reduce` or `aggregate` emits nothing: see `state` and `result`. */
  send(value: Input, circumstances?: Circumstances): Emitted<Output>[];
  /** Fires a timer of the key, and takes it off the pending ones. */
  fire(timer: Timer, circumstances?: Circumstances): Emitted<Output>[];
  /** Merges another accumulator into the key's. */
  merge(other: State, circumstances?: Circumstances): void;
  /** Runs an aggregate's `result` on the key's accumulator. */
  result(circumstances?: Circumstances): Emitted<Output>[];
  /** Returns what `migrate` makes of a state of that version and type. */
  migrate<T extends Type>(version: number, type: T, old: Given<T>): State;
  /** The key's state or accumulator. */
  state(key?: string): State | null;
  /** The key's pending timers, earliest first. */
  timers(key?: string): Timer[];
}

/** Opens a function under Node, as a job would. Throws if it refuses the config. */
export function harness<Input, Output, State>(
  udf: Udf<Input, Output, State>,
  setup?: { config?: Record<string, unknown>; files?: Record<string, string | Uint8Array> },
): Harness<Input, Output, State>;
