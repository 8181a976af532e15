import { Op, Tag } from "./abi";
import { Collector } from "./collector";
import { Fold } from "./fold";
import { input } from "./input";
import { FunctionInfo } from "./manifest";
import { isRejected } from "./reject";
import { begin, finish } from "./reply";
import { stateType, valueType } from "./types";
import { read } from "./values";

const SUBJECT = "the accumulator";

/**
 * Registers a class as an aggregate. Its fields are the accumulator, which starts as `new Acc()` and
 * is kept as JSON. It has the methods `add(value: In)` and `result(out: Collector<Out>)`, and may
 * have `merge(other: Acc)`.
 */
export function aggregate<In, Acc, Out>(name: string): Fold<Acc> {
  return new Aggregate<In, Acc, Out>(name);
}

class Aggregate<In, Acc, Out> extends Fold<Acc> {
  private readonly out: Collector<Out> = new Collector<Out>();

  constructor(name: string) {
    super(new FunctionInfo(name, "aggregate", valueType<In>(), valueType<Out>()));
    this.info.state = stateType<Acc>();
    this.info.merge = isDefined(changetype<Acc>(0).merge);
  }

  protected apply(op: i32): void {
    if (op != Op.Result) return super.apply(op);
    while (input.next()) {
      if (input.tag != Tag.Record) continue;
      begin(input.index);
      const accumulator = read<Acc>(SUBJECT);
      if (!isRejected()) accumulator.result(this.out);
      finish();
    }
  }

  protected first(): Acc {
    return this.next(instantiate<Acc>());
  }

  protected next(accumulator: Acc): Acc {
    if (input.tag == Tag.Record) {
      const value = read<In>();
      if (!isRejected()) accumulator.add(value);
    } else if (isDefined(accumulator.merge)) {
      const other = read<Acc>(SUBJECT);
      if (!isRejected()) accumulator.merge(other);
    }
    return accumulator;
  }
}
