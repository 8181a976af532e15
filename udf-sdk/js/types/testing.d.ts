import type {
  EmitOptions,
  Given,
  Header,
  ListState,
  MapState,
  States,
  Timer,
  Type,
  Udf,
  ValueState,
  Window,
} from "./index.js";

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

export interface MergeCircumstances extends Circumstances {
  /** The key whose named states are the other accumulator's. By default it has empty ones. */
  otherKey?: string;
}

/** The type of a named state's value, items or entries' values. */
type Stored<S> =
  S extends MapState<infer _K, infer V, never, never>
    ? V
    : S extends ListState<infer T, never> | ValueState<infer T, never>
      ? T
      : never;

/** An opened function, with each key's states and timers. A call that fails throws, and changes nothing. */
export interface Harness<Input, Output, State, Declared = unknown> {
  /** Gives the function a record. A `reduce` or `aggregate` emits nothing: see `state` and `result`. */
  send(value: Input, circumstances?: Circumstances): Emitted<Output>[];
  /** Fires a timer of the key, and takes it off the pending ones. */
  fire(timer: Timer, circumstances?: Circumstances): Emitted<Output>[];
  /** Merges another accumulator into the key's. */
  merge(other: State, circumstances?: MergeCircumstances): void;
  /** Runs an aggregate's `result` on the key's accumulator. */
  result(circumstances?: Circumstances): Emitted<Output>[];
  /** Returns what `migrate` makes of a state of that version and type. */
  migrate<T extends Type>(version: number, type: T, old: Given<T>): State;
  /** The same for a value of the named state `name`. */
  migrate<T extends Type, Name extends keyof Declared>(
    version: number,
    type: T,
    old: Given<T>,
    name: Name,
  ): Stored<States<Declared>[Name]>;
  /** The key's state or accumulator. */
  state(key?: string): State | null;
  /** The key's named states, to look at or to fill before a call. */
  states(key?: string): States<Declared>;
  /** The key's pending timers, earliest first. */
  timers(key?: string): Timer[];
}

/** Opens a function under Node, as a job would. Throws if it refuses the config. */
export function harness<Input, Output, State, Declared = unknown>(
  udf: Udf<Input, Output, State, Declared>,
  setup?: { config?: Record<string, unknown>; files?: Record<string, string | Uint8Array> },
): Harness<Input, Output, State, Declared>;
