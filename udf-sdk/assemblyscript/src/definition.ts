// What every kind of function has.

import { Tag } from "./abi";
import { Collector, Output } from "./collector";
import { Config } from "./config";
import { input } from "./input";
import { Json } from "./json/json";
import { FunctionInfo, OutputInfo } from "./manifest";
import { begin, finish, setLimit } from "./reply";
import { valueType } from "./types";
import { read } from "./values";

export const definitions: Definition[] = [];

/**
 * A registered function. Its methods add settings, and can be chained. In AssemblyScript the type
 * `this` means the class that has the method, so a subclass with more settings overrides them all.
 */
export abstract class Definition {
  private onOpen: ((config: Config) => void) | null = null;
  // Of each output only its `tag` is used, which is in the same place whatever its type.
  private readonly outputs: Collector<i64>[] = [];

  /** @internal */
  constructor(protected readonly info: FunctionInfo) {
    definitions.push(this);
  }

  /** Calls `hook` once in each instance, before the first record. */
  open(hook: (config: Config) => void): this {
    this.onOpen = hook;
    return this;
  }

  /** Gives the function a further output. A `reduce` can have none. */
  output<T>(output: Output<T>): this {
    this.info.outputs.push(new OutputInfo(output.name, valueType<T>()));
    this.outputs.push(changetype<Collector<i64>>(output));
    return this;
  }

  /** @internal */
  describe(): FunctionInfo {
    return this.info;
  }

  /** @internal */
  start(): void {
    begin(0);
    let members = new Map<string, Json>();
    while (input.next()) {
      if (input.tag == Tag.Config && this.onOpen) members = read<Map<string, Json>>("config");
      if (input.tag == Tag.ReplyLimit) setLimit(usize(read<i64>()));
    }
    const hook = this.onOpen;
    if (hook) {
      const config = new Config(members);
      hook(config);
      config.rejectUnknownKeys();
    }
    this.connect();
    finish();
  }

  /** @internal */
  abstract answer(op: i32): void;

  /** Outputs and states are globals that functions may share. This gives them to the one that runs. */
  protected connect(): void {
    for (let i = 0; i < this.outputs.length; i++) this.outputs[i].tag = i + 1;
  }
}
