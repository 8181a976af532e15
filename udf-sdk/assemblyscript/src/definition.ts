// The module's functions, and their manifest.

import { Tag } from "./abi";
import { Collector, Output } from "./collector";
import { Config } from "./config";
import { input } from "./input";
import { begin, finish, setLimit } from "./reply";
import { trap } from "./system";
import { read, valueType } from "./values";

export const definitions: Definition[] = [];

/** A registered function. Its methods add settings, and can be chained. */
export abstract class Definition {
  private isAssociative: bool = false;
  private onOpen: ((config: Config) => void) | null = null;
  private readonly outputs: string[] = [];
  // Of each output only its `tag` is used, which is in the same place whatever its type.
  private readonly collectors: Collector<i64>[] = [];

  /** @internal */
  constructor(
    private readonly name: string,
    private readonly kind: string,
    private readonly inputType: string,
    private readonly outputType: string,
  ) {}

  /** Calls `hook` once in each instance, before the first record. */
  open(hook: (config: Config) => void): this {
    this.onOpen = hook;
    return this;
  }

  /** Gives a `flatMap` or `map` a further output. */
  output<T>(output: Output<T>): this {
    this.outputs.push(`{"name":${quoteName(output.name)},"type":"${valueType<T>()}"}`);
    this.collectors.push(changetype<Collector<i64>>(output));
    return this;
  }

  /** Says that neither the grouping nor the order of records changes a `reduce`'s result. */
  associative(): this {
    this.isAssociative = true;
    return this;
  }

  /** @internal */
  describe(): string {
    const types = `"input":"${this.inputType}","output":"${this.outputType}"`;
    const settings = `"outputs":[${this.outputs.join(",")}],"associative":${this.isAssociative}`;
    return `{"name":${quoteName(this.name)},"kind":"${this.kind}",${types},${settings}}`;
  }

  /** @internal */
  start(): void {
    begin(0);
    let json = "{}";
    while (input.next()) {
      if (input.tag == Tag.Config) json = read<string>();
      if (input.tag == Tag.ReplyLimit) setLimit(usize(read<i64>()));
    }
    const hook = this.onOpen;
    if (hook) {
      const config = new Config(json);
      hook(config);
      config.rejectUnknownKeys();
    }
    for (let i = 0; i < this.collectors.length; i++) this.collectors[i].tag = i + 1;
    finish();
  }

  /** @internal */
  abstract answer(op: i32): void;
}

export function register(definition: Definition): Definition {
  definitions.push(definition);
  return definition;
}

export function manifest(): string {
  if (definitions.length == 0) trap("the module has no functions; register them at the top level");
  const functions = definitions.map<string>((definition) => definition.describe());
  return `{"abi":1,"functions":[${functions.join(",")}]}`;
}

/** The host checks the name. This only keeps a bad one from breaking the JSON. */
function quoteName(name: string): string {
  return '"' + name.replaceAll("\\", "\\\\").replaceAll('"', '\\"') + '"';
}
