import type {
  AggregateContext,
  Collector,
  Context,
  Files,
  MergeContext,
  OldState,
  Outputs,
  ProcessContext,
  ResultContext,
  Timer,
} from "./context.js";
import type { NamedStates } from "./states.js";
import type { Fields, Given, Infer, Type } from "./values.js";

export type * from "./context.js";
export type {
  ListState,
  MapState,
  NamedState,
  NamedStates,
  ReadonlyListState,
  ReadonlyMapState,
  ReadonlyStates,
  ReadonlyValueState,
  StateOptions,
  States,
  ValueState,
} from "./states.js";
export { listState, mapState, valueState } from "./states.js";
export type { Fields, Given, Infer, Optional, Type } from "./values.js";
export { array, bool, bytes, f64, i64, json, nullable, object, optional, text } from "./values.js";

declare const signature: unique symbol;

/** A function for a job. Export it from the entry file; the export's name is its name. */
export interface Udf<Input = unknown, Output = unknown, State = never, Declared = unknown> {
  readonly [signature]: { input: Input; output: Output; state: State; states: Declared };
}

/** Unlike a plain `void`, this does not accept a promise or an array. */
type Nothing = undefined | void;

type Config = Fields | Type;
type Empty = Record<never, never>;

interface Setup<C, Opened> {
  /** The keys of the step's `config`; others are refused. Or a type for the whole table. */
  config?: C;
  /** Runs once for each instance. What it returns becomes `context.config`. */
  open?: (config: Infer<C>, files: Files) => Opened;
}

interface Versions<S> {
  /** Raise it when the state's type changes. The default is 1. */
  stateVersion?: number;
  /** Makes today's state from that of each older version. */
  migrate?: Record<number, (old: OldState) => Given<S>>;
}

interface Ports<I, O, N> {
  input: I;
  output: O;
  /** Named outputs, which are in `context.outputs`. */
  outputs?: N;
}

interface Keyed<D> {
  /** Named values, lists and maps, which are in `context.states`. */
  states?: D;
}

interface Folding<S> extends Versions<S> {
  /** Neither the grouping nor the order of records changes the result. */
  associative?: boolean;
}

/** Emits any number of records for each one. */
export function flatMap<
  I extends Type,
  O extends Type,
  N extends Outputs = Empty,
  C extends Config = Empty,
  X = Infer<C>,
>(
  options: Ports<I, O, N> & Setup<C, X>,
  body: (value: Infer<I>, out: Collector<Given<O>>, context: Context<X, N>) => Nothing,
): Udf<Given<I>, Infer<O>>;

/** Replaces each record's value. A job runs it as a `flat_map`. */
export function map<I extends Type, O extends Type, C extends Config = Empty, X = Infer<C>>(
  options: { input: I; output: O } & Setup<C, X>,
  body: (value: Infer<I>, context: Context<X>) => Given<O>,
): Udf<Given<I>, Infer<O>>;

/** Passes records on unchanged, or drops them. A job runs it as a `flat_map`. */
export function filter<I extends Type, C extends Config = Empty, X = Infer<C>>(
  options: { input: I } & Setup<C, X>,
  body: (value: Infer<I>, context: Context<X>) => boolean,
): Udf<Given<I>, Infer<I>>;

/** Gives each record's key, for `key_by = { function = "..." }`. */
export function key<I extends Type, C extends Config = Empty, X = Infer<C>>(
  options: { input: I } & Setup<C, X>,
  body: (value: Infer<I>, context: Context<X>) => string,
): Udf<Given<I>, string>;

/** Folds a key's values into one of the same type. The first is taken as it is. */
export function reduce<T extends Type, C extends Config = Empty, X = Infer<C>>(
  options: { type: T } & Folding<T> & Setup<C, X>,
  body: (total: Infer<T>, next: Infer<T>, context: Context<X>) => Infer<T>,
): Udf<Given<T>, never, Infer<T>>;

/** Folds a key's values into an accumulator, which `add` and `merge` may change before they return it. */
export function aggregate<
  I extends Type,
  O extends Type,
  S extends Type,
  N extends Outputs = Empty,
  C extends Config = Empty,
  X = Infer<C>,
  D extends NamedStates = Empty,
>(
  options: Ports<I, O, N> & { state: S } & Keyed<D> & Folding<S> & Setup<C, X>,
  hooks: {
    create(context: AggregateContext<X, D>): Infer<S>;
    add(accumulator: Infer<S>, value: Infer<I>, context: AggregateContext<X, D>): Infer<S>;
    /** Session windows need it. With `associative`, tumbling windows use it to shuffle less. */
    merge?(accumulator: Infer<S>, other: Infer<S>, context: MergeContext<X, D>): Infer<S>;
    result(
      accumulator: Infer<S>,
      out: Collector<Given<O>>,
      context: ResultContext<X, N, D>,
    ): Nothing;
  },
): Udf<Given<I>, Infer<O>, Infer<S>, D>;

/** Handles records with states and timers for each key. It needs `state`, `states` or both. */
export function process<
  I extends Type,
  O extends Type,
  S extends Type = never,
  N extends Outputs = Empty,
  C extends Config = Empty,
  X = Infer<C>,
  D extends NamedStates = Empty,
>(
  options: Ports<I, O, N> & { state?: S } & Keyed<D> & Versions<S> & Setup<C, X>,
  hooks: {
    onRecord(
      value: Infer<I>,
      out: Collector<Given<O>>,
      context: ProcessContext<Infer<S>, X, N, D>,
    ): Nothing;
    onTimer?(
      timer: Timer,
      out: Collector<Given<O>>,
      context: ProcessContext<Infer<S>, X, N, D>,
    ): Nothing;
  },
): Udf<Given<I>, Infer<O>, Infer<S>, D>;
