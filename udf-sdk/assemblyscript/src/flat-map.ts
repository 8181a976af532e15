import { Tag } from "./abi";
import { Collector } from "./collector";
import { Definition, register } from "./definition";
import { input } from "./input";
import { begin, finish, isRejected } from "./reply";
import { read, valueType } from "./values";

/** Registers a function that emits any number of records for each one. */
export function flatMap<In, Out>(
  name: string,
  body: (value: In, out: Collector<Out>) => void,
): Definition {
  return register(new FlatMap<In, Out>(name, body, null));
}

/** Registers a `flat_map` that gives one value for each. It also serves as a step's `key_by`. */
export function map<In, Out>(name: string, body: (value: In) => Out): Definition {
  return register(new FlatMap<In, Out>(name, null, body));
}

// There are no closures, so `map` cannot wrap its function as a `flatMap`'s.
class FlatMap<In, Out> extends Definition {
  private readonly out: Collector<Out> = new Collector<Out>();

  constructor(
    name: string,
    private readonly many: ((value: In, out: Collector<Out>) => void) | null,
    private readonly one: ((value: In) => Out) | null,
  ) {
    super(name, "flat_map", valueType<In>(), valueType<Out>());
  }

  answer(_op: i32): void {
    while (input.next()) {
      if (input.tag != Tag.Record) continue;
      begin(input.index);
      const value = read<In>();
      if (!isRejected()) this.call(value);
      finish();
    }
  }

  private call(value: In): void {
    const many = this.many;
    const one = this.one;
    if (many) many(value, this.out);
    else if (one) this.out.emit(one(value));
  }
}
