// The functions that a job runs as `flat_map`. Each has a class, for want of closures.

import { Tag } from "./abi";
import { Collector } from "./collector";
import { Definition } from "./definition";
import { input } from "./input";
import { FunctionInfo } from "./manifest";
import { isRejected } from "./reject";
import { begin, finish, forward } from "./reply";
import { valueType } from "./types";
import { read, write } from "./values";

/** Registers a function that emits any number of records for each one. */
export function flatMap<In, Out>(
  name: string,
  body: (value: In, out: Collector<Out>) => void,
): Definition {
  return new FlatMap<In, Out>(name, body);
}

/** Registers a function that gives one value for each. It also serves as a step's `key_by`. */
export function map<In, Out>(name: string, body: (value: In) => Out): Definition {
  return new Mapper<In, Out>(name, body);
}

/** Registers a function that says which records to keep. Those go on whole, with their headers. */
export function filter<T>(name: string, keeps: (value: T) => bool): Definition {
  return new Filter<T>(name, keeps);
}

abstract class Stateless<In> extends Definition {
  constructor(name: string, outputType: string) {
    super(new FunctionInfo(name, "flat_map", valueType<In>(), outputType));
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

  protected abstract call(value: In): void;
}

class FlatMap<In, Out> extends Stateless<In> {
  private readonly out: Collector<Out> = new Collector<Out>();

  constructor(
    name: string,
    private readonly body: (value: In, out: Collector<Out>) => void,
  ) {
    super(name, valueType<Out>());
  }

  protected call(value: In): void {
    this.body(value, this.out);
  }
}

class Mapper<In, Out> extends Stateless<In> {
  constructor(
    name: string,
    private readonly body: (value: In) => Out,
  ) {
    super(name, valueType<Out>());
  }

  protected call(value: In): void {
    write<Out>(Tag.Record, this.body(value));
  }
}

class Filter<T> extends Stateless<T> {
  constructor(
    name: string,
    private readonly keeps: (value: T) => bool,
  ) {
    super(name, valueType<T>());
  }

  protected call(value: T): void {
    if (this.keeps(value)) forward(input.frame, input.frameEnd - input.frame);
  }
}
