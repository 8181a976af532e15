declare const carries: unique symbol;
declare const field: unique symbol;

/** A type of values. A function receives them as `T`, and may give them as `Given`. */
export interface Type<T = unknown, Given = T> {
  readonly [carries]: { received: T; given: Given };
}

/** A field that may be missing. See {@link optional}. */
export interface Optional<T = unknown, Given = T> {
  readonly [field]: { received: T; given: Given };
}

/** The fields of an {@link object} or a config, by name. */
export type Fields = Record<string, Type | Optional>;

/** What a function receives for a type, such as `bigint` for `Infer<typeof i64>`. */
export type Infer<D> =
  D extends Type<infer T, unknown>
    ? T
    : D extends Optional<infer T, unknown>
      ? T
      : { -readonly [K in keyof D]: Infer<D[K]> };

/** What a function may give for a type. */
export type Given<D> =
  D extends Type<unknown, infer G> ? G : D extends Optional<unknown, infer G> ? G : never;

type GivenFields<F> = { [K in keyof F as F[K] extends Optional ? never : K]: Given<F[K]> } & {
  [K in keyof F as F[K] extends Optional ? K : never]?: Given<F[K]>;
};

export const text: Type<string>;

/** Arrives as a `bigint`. It may be given as a `number` too, if that is a safe integer. */
export const i64: Type<bigint, bigint | number>;

export const f64: Type<number>;

export const bytes: Type<Uint8Array>;

/** Any JSON, unchecked. An integer that a `number` cannot hold exactly is a `bigint`. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as `JSON.parse` returns
export const json: Type<any>;

/** JSON's `true` or `false`. */
export const bool: Type<boolean>;

/** A JSON object with these fields. Further fields of an input are left out. */
export function object<F extends Fields>(fields: F): Type<Infer<F>, GivenFields<F>>;

/** A JSON array. */
export function array<T, G>(item: Type<T, G>): Type<T[], readonly G[]>;

/** The same type, with `null` for a null value. */
export function nullable<T, G>(type: Type<T, G>): Type<T | null, G | null>;

/** A field that reads as `fallback` where it is missing or null. */
export function optional<T, G>(type: Type<T, G>, fallback: NoInfer<G>): Optional<T, G | undefined>;
export function optional<T, G>(type: Type<T, G>): Optional<T | undefined, G | undefined>;
