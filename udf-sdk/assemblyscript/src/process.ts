import { Tag } from "./abi";
import { Collector, Output } from "./collector";
import { Config } from "./config";
import { context } from "./context";
import { input } from "./input";
import { FunctionInfo } from "./manifest";
import { Migrations } from "./migrations";
import { isRejected, reject } from "./reject";
import { begin, finish } from "./reply";
import { KeyedState } from "./state/keyed";
import { NamedState } from "./state/named";
import { PlainState } from "./state/plain";
import { Stateful } from "./stateful";
import { trap } from "./system";
import { Timer, allowTimers, readTimer } from "./timers";
import { valueType } from "./types";
import { read } from "./values";

/** Registers a function that has states and timers for each key. */
export function process<In, Out>(
  name: string,
  onRecord: (value: In, out: Collector<Out>) => void,
): Process<Out> {
  return new Process<Out>(name, valueType<In>()).input<In>(onRecord);
}

export class Process<Out> extends Stateful {
  private readonly out: Collector<Out> = new Collector<Out>();
  private readonly inputs: RecordHandler<Out>[] = [];
  private timerHook: ((timer: Timer, out: Collector<Out>) => void) | null = null;
  private plainState: PlainState | null = null;

  /** @internal */
  constructor(name: string, inputType: string) {
    super(
      new FunctionInfo(name, "process", inputType, valueType<Out>()),
      Migrations.of<Uint8Array>(),
    );
    this.info.state = "bytes";
  }

  /** Gives it a named state, or its one `State`. */
  state(state: KeyedState): this {
    if (state instanceof NamedState) {
      this.namedStates.push(state as NamedState);
    } else if (this.plainState) {
      trap("function `" + this.info.name + "` has two of `State`; make one a `ValueState`");
    } else {
      const plain = state as PlainState;
      this.plainState = plain;
      this.migrations = plain.migrations;
      this.info.state = plain.type;
    }
    return this;
  }

  /** Calls `hook` for each timer that is due. */
  onTimer(hook: (timer: Timer, out: Collector<Out>) => void): this {
    this.timerHook = hook;
    return this;
  }

  /** Calls `onRecord` for the records of the next entry of the step's `input` list. */
  input<In>(onRecord: (value: In, out: Collector<Out>) => void): this {
    this.inputs.push(new TypedHandler<In, Out>(onRecord));
    this.info.input = commonType(this.info.input, valueType<In>());
    if (this.inputs.length > 1) this.info.inputs = this.inputs.map<string>((input) => input.type);
    return this;
  }

  open(hook: (config: Config) => void): this {
    return super.open(hook) as this;
  }

  output<T>(output: Output<T>): this {
    return super.output<T>(output) as this;
  }

  stateVersion(version: u32, alsoReads: u32[] = []): this {
    return super.stateVersion(version, alsoReads) as this;
  }

  protected connect(): void {
    super.connect();
    if (this.timerHook) allowTimers();
    if (this.plainState) this.plainState!.isConnected = true;
  }

  protected apply(_op: i32): void {
    const state = this.plainState;
    while (input.next()) {
      if (input.tag == Tag.Record || input.tag == Tag.Timer) {
        begin(input.index);
        if (input.tag == Tag.Record) this.takeRecord();
        else this.takeTimer();
        if (state) state.endEvent();
        finish();
      } else if (input.tag == Tag.State) {
        input.startRun();
        if (state) state.startRun();
      } else {
        input.keepTime();
      }
    }
  }

  private takeRecord(): void {
    const count = this.inputs.length;
    const index = count == 1 ? 0 : context.inputIndex;
    if (index < count) this.inputs[index].call(this.out);
    else reject(`the function takes ${count} inputs, but its step has more`);
  }

  private takeTimer(): void {
    const hook = this.timerHook;
    if (hook) hook(readTimer(), this.out);
  }
}

/** A type that values of both types can be read as. */
function commonType(first: string, second: string): string {
  if (first == second) return first;
  const areText = (first == "text" || first == "json") && (second == "text" || second == "json");
  return areText ? "text" : "bytes";
}

abstract class RecordHandler<Out> {
  constructor(public readonly type: string) {}

  abstract call(out: Collector<Out>): void;
}

class TypedHandler<In, Out> extends RecordHandler<Out> {
  constructor(private readonly body: (value: In, out: Collector<Out>) => void) {
    super(valueType<In>());
  }

  call(out: Collector<Out>): void {
    const value = read<In>();
    if (!isRejected()) this.body(value, out);
  }
}
