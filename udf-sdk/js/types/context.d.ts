import type { ReadonlyStates, States } from "./states.js";
import type { Given, Type } from "./values.js";

/** A record's header. Names may repeat. */
export interface Header {
  name: string;
  value: Uint8Array | null;
}

/** What an output sets for itself. It inherits a key or time that is left out; `null` clears one. */
export interface EmitOptions {
  key?: string | Uint8Array | null;
  /** Epoch milliseconds. */
  time?: number | bigint | null;
  /** `context.headers` forwards the input's. */
  headers?: Iterable<{ name: string; value: string | Uint8Array | null }>;
}

/** Takes the records of one output. */
export interface Collector<T> {
  emit(value: T, options?: EmitOptions): void;
  /** A quicker `emit(value, { key })`. */
  emitKeyed(key: string | Uint8Array, value: T): void;
}

export interface Window {
  start: number;
  /** Exclusive. */
  end: number;
  /** How often this key's window has fired before. */
  firing: number;
}

/** A function's named outputs and their types. */
export type Outputs = Record<string, Type>;

/** What is known of the record in hand. It moves on to the next record, so do not keep it. */
export interface Context<Config = unknown, Named = unknown> {
  /** The step's config, or what `open` made of it. */
  readonly config: Config;
  readonly outputs: { readonly [K in keyof Named]: Collector<Given<Named[K]>> };
  /** The key as text, which is empty if there is none. */
  readonly key: string;
  readonly keyBytes: Uint8Array | null;
  /** The key that the record had before the step's `key_by` replaced it. */
  readonly previousKey: string | null;
  /** Epoch milliseconds. */
  readonly time: number | null;
  /** Set in an aggregate's `result`, and for a record that a window produced. */
  readonly window: Window | null;
  readonly headers: Header[];
  /** Which entry of the step's `input` list the record came by, counting from 0. */
  readonly inputIndex: number;
}

/** The one value that the host keeps for the current key. */
export interface State<T> {
  /** Assign to it or change it in place. `null` is no state. */
  value: T | null;
}

export type Clock = "event" | "processing";

export interface Timer {
  clock: Clock;
  time: number;
  tag: string;
}

/** The current key's timers. Setting one twice makes it fire once. */
export interface Timers {
  set(clock: Clock, time: number | bigint, tag?: string): void;
  cancel(clock: Clock, time: number | bigint, tag?: string): void;
}

/** The context of an aggregate's `create` and `add`. */
export interface AggregateContext<Config = unknown, Declared = unknown> extends Context<Config> {
  /** The named states of the current key and window. */
  readonly states: States<Declared>;
}

export interface MergeContext<Config = unknown, Declared = unknown> extends AggregateContext<
  Config,
  Declared
> {
  /** Those of the other accumulator. What `merge` does not copy from them is lost. */
  readonly otherStates: ReadonlyStates<Declared>;
}

export interface ResultContext<
  Config = unknown,
  Named = unknown,
  Declared = unknown,
> extends Context<Config, Named> {
  readonly states: ReadonlyStates<Declared>;
}

export interface ProcessContext<
  T,
  Config = unknown,
  Named = unknown,
  Declared = unknown,
> extends Context<Config, Named> {
  readonly state: State<T>;
  /** The named states of the current key. */
  readonly states: States<Declared>;
  readonly timers: Timers;
  /** How far event time has come: `-Infinity` at first, and `Infinity` at the end of input. */
  readonly watermark: number;
  /** The time that processing timers are measured against. */
  readonly processingTime: number;
}

/** The module's `files` in the job. Both methods throw if there is no such file. */
export interface Files {
  bytes(name: string): Uint8Array;
  /** UTF-8, less a byte order mark. */
  text(name: string): string;
}

/** A state that another version of the function wrote. */
export interface OldState {
  /** Reads it as the type that it had then. */
  read<T>(type: Type<T, unknown>): T;
}
