import { Fold } from "./fold";
import { FunctionInfo } from "./manifest";
import { isRejected } from "./reject";
import { stateType } from "./types";
import { read } from "./values";

/** Registers a function that folds a key's values into one. The first value is taken as it is. */
export function reduce<T>(name: string, body: (total: T, next: T) => T): Fold<T> {
  return new Reduce<T>(name, body);
}

class Reduce<T> extends Fold<T> {
  constructor(
    name: string,
    private readonly body: (total: T, next: T) => T,
  ) {
    super(new FunctionInfo(name, "reduce", stateType<T>(), stateType<T>()));
  }

  protected first(): T {
    return read<T>();
  }

  protected next(total: T): T {
    const value = read<T>();
    return isRejected() ? total : this.body(total, value);
  }
}
