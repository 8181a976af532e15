// A function as the user declared it, checked, with its entry in the manifest.

/** @import { Files, OldState } from "../types/index.js" */
/** @import { Instance } from "./run/instance.js" */
/** @import { Codec } from "./values/codec.js" */
import { checkHook, checkMigrations, checkVersion } from "./checks.js";
import { checkStates } from "./states/declaration.js";
import { codecOf, isType } from "./values/codec.js";
import { bytes } from "./values/scalars.js";
import { defineObject } from "./values/shapes.js";

/**
 * The options of all kinds together.
 * @typedef {object} Options
 * @property {unknown} [input]
 * @property {unknown} [output]
 * @property {Record<string, unknown>} [outputs]
 * @property {unknown} [state]
 * @property {Record<string, unknown>} [states]
 * @property {boolean} [associative]
 * @property {number} [stateVersion]
 * @property {Record<number, (old: OldState) => unknown>} [migrate]
 * @property {unknown} [config]
 * @property {(config: never, files: Files) => unknown} [open]
 */

export class Definition {
  /**
   * @param {"flat_map" | "reduce" | "aggregate" | "process"} kind
   * @param {Options} options
   * @param {(instance: Instance, op: number) => void} run Answers `APPLY`, `SCAN` or `RESULT`.
   * @param {boolean} [merge]
   */
  constructor(kind, options, run, merge = false) {
    const { config, open, outputs = {}, states = {} } = options;
    this.kind = kind;
    this.run = run;
    this.merge = merge;
    this.input = codecOf(options.input, "`input`");
    this.output = codecOf(options.output, "`output`");
    this.outputs = Object.entries(outputs).map(([name, type]) => ({
      name,
      codec: codecOf(type, `the output \`${name}\``),
    }));
    this.states = checkStates(states);
    const onlyNamed = kind === "process" && options.state === undefined && this.states.size > 0;
    this.hasState = kind !== "flat_map" && !onlyNamed;
    // The manifest needs a type even where there is no plain state, and any value fits `bytes`.
    this.state = codecOf(this.hasState ? options.state : bytes, "`state`");
    if (this.state.nullable) {
      throw new TypeError(
        "a state or accumulator cannot be `nullable`: null means that there is none",
      );
    }
    this.associative = Boolean(options.associative);
    this.stateVersion = checkVersion(options.stateVersion ?? 1);
    this.migrations = checkMigrations(options.migrate);
    if (!this.hasState && this.migrations.size > 0) {
      throw new TypeError("`migrate` is for `state`: a named state takes its own `migrate`");
    }
    const named = [...this.states.values()].flatMap(({ migrations }) => [...migrations.keys()]);
    this.migratesFrom = [...new Set([...this.migrations.keys(), ...named])];
    /** @type {Codec | undefined} */
    this.config = config === undefined || isType(config) ? config : defineObject(config, true);
    this.open = open === undefined ? undefined : checkHook(open, "`open`");
  }

  /** @param {string} name */
  describe(name) {
    const keyed = {
      state: this.state.valueType,
      states: [...this.states].map(([name, state]) => state.describe(name)),
      state_version: this.stateVersion,
      migrates_from: this.migratesFrom,
      associative: this.associative,
      merge: this.merge,
    };
    return {
      name,
      kind: this.kind,
      input: this.input.valueType,
      output: this.output.valueType,
      outputs: this.outputs.map(({ name, codec }) => ({ name, type: codec.valueType })),
      ...(this.kind === "flat_map" ? {} : keyed),
    };
  }
}
