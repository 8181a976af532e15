import type { OldState } from "./context.js";
import type { Type } from "./values.js";

declare const handles: unique symbol;

/** A state under `states`, as {@link valueState}, {@link listState} or {@link mapState} declares it. */
export interface NamedState<Handle = unknown, ReadonlyHandle = unknown> {
  readonly [handles]: { writable: Handle; readonly: ReadonlyHandle };
}

/** A function's named states. Each is stored under its name. */
export type NamedStates = Record<string, NamedState>;

/** What `context.states` is for these declarations. */
export type States<D> = {
  readonly [K in keyof D]: D[K] extends NamedState<infer Handle> ? Handle : never;
};

/** The same, where the states can only be read. */
export type ReadonlyStates<D> = {
  readonly [K in keyof D]: D[K] extends NamedState<unknown, infer Handle> ? Handle : never;
};

export interface StateOptions<G> {
  /** Makes today's value, item or entry's value from that of each older `stateVersion`. */
  migrate?: Record<number, (old: OldState) => G>;
}

export interface ReadonlyValueState<T> {
  /** A copy of the value. A change to it is lost unless it is `set` again. */
  get(): T | undefined;
}

/** One value for the current key. It is read as `T`, and may be given as `G`. */
export interface ValueState<T, G = T> extends ReadonlyValueState<T> {
  set(value: G): void;
  clear(): void;
}

/** The items that it gives are copies. A negative index counts from the end. */
export interface ReadonlyListState<T> extends Iterable<T> {
  readonly length: number;
  at(index: number): T | undefined;
  slice(start?: number, end?: number): T[];
  values(): IterableIterator<T>;
  entries(): IterableIterator<[number, T]>;
  forEach(visit: (item: T, index: number, list: this) => void): void;
}

/** A list for the current key, which grows at its end. */
export interface ListState<T, G = T> extends ReadonlyListState<T> {
  /** Unlike an array's, it does not return the length. */
  push(...items: G[]): void;
  /** Keeps only what `slice(start, end)` gives, so `trim(-10)` keeps the last ten items. */
  trim(start?: number, end?: number): void;
  clear(): void;
}

/** The values that it gives are copies. Loops go in key order, from the key `from` or the next. */
export interface ReadonlyMapState<K, V, GivenKey = K> extends Iterable<[K, V]> {
  readonly size: number;
  get(key: GivenKey): V | undefined;
  has(key: GivenKey): boolean;
  keys(from?: GivenKey): IterableIterator<K>;
  values(from?: GivenKey): IterableIterator<V>;
  entries(from?: GivenKey): IterableIterator<[K, V]>;
  forEach(visit: (value: V, key: K, map: this) => void): void;
}

/** A map for the current key. It may be changed during a loop over it. */
export interface MapState<K, V, GivenKey = K, G = V> extends ReadonlyMapState<K, V, GivenKey> {
  set(key: GivenKey, value: G): this;
  /** Returns whether the key was there. */
  delete(key: GivenKey): boolean;
  clear(): void;
}

export function valueState<T, G>(
  type: Type<T, G>,
  options?: StateOptions<NoInfer<G>>,
): NamedState<ValueState<T, G>, ReadonlyValueState<T>>;

export function listState<T, G>(
  item: Type<T, G>,
  options?: StateOptions<NoInfer<G>>,
): NamedState<ListState<T, G>, ReadonlyListState<T>>;

/** The keys are `text`, `bytes` or `i64`. */
export function mapState<K extends string | Uint8Array | bigint, GivenKey, V, G>(
  key: Type<K, GivenKey>,
  value: Type<V, G>,
  options?: StateOptions<NoInfer<G>>,
): NamedState<MapState<K, V, GivenKey, G>, ReadonlyMapState<K, V, GivenKey>>;
