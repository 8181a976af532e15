// A function as the user declared it, checked, with its entry in the manifest.

/** @import { Files, OldState } from "../types/index.js" */
/** @import { Instance } from "./run/instance.js" */
/** @import { Codec } from "./values/codec.js" */
import { NOT_ASYNC, mismatch, refuseUnknown } from "./errors.js";
import { codecOf, isType } from "./values/codec.js";
import { defineObject } from "./values/shapes.js";

/**
 * The options of all kinds together.
 * @typedef {object} Options
 * @property {unknown} [input]
 * @property {unknown} [output]
 * @property {Record<string, unknown>} [outputs]
 * @property {unknown} [state]
 * @property {boolean} [associative]
 * @property {number} [stateVersion]
 * @property {Record<number, (old: OldState) => unknown>} [migrate]
 * @property {unknown} [config]
 * @property {(config: never, files: Files) => unknown} [open]
 */

/** @typedef {(...args: unknown[]) => unknown} Hook */

/** @type {(hook: unknown, what: string) => Hook} */
export function checkHook(hook, what) {
  if (typeof hook !== "function") throw mismatch(`a function as ${what}`, hook);
  const kind = Object.prototype.toString.call(hook);
  if (kind.includes("Async")) throw new TypeError(`${what} cannot be async: ${NOT_ASYNC}`);
  if (kind.includes("Generator")) {
    throw new TypeError(`${what} cannot be a generator: give each value to \`out.emit\` instead`);
  }
  return /** @type {Hook} */ (hook);
}

/** @type {(hooks: unknown, required: string[], optional: string[]) => Record<string, Hook>} */
export function checkHooks(hooks, required, optional) {
  if (typeof hooks !== "object" || hooks === null) {
    throw mismatch(`an object with ${required.join(", ")} as the second argument`, hooks);
  }
  refuseUnknown("hook", hooks, [...required, ...optional]);
  const given = /** @type {Record<string, unknown>} */ (hooks);
  const names = [...required, ...optional.filter((name) => given[name] !== undefined)];
  return Object.fromEntries(names.map((name) => [name, checkHook(given[name], `\`${name}\``)]));
}

/** @type {(options: unknown, known: string[]) => void} */
export function checkOptions(options, known) {
  if (typeof options !== "object" || options === null) {
    throw mismatch("an object of options as the first argument", options);
  }
  refuseUnknown("option", options, [...known, "config", "open"]);
}

/** @type {(version: unknown) => number} */
function checkVersion(version) {
  if (typeof version === "number" && version >>> 0 === version) return version;
  throw mismatch("a whole number as a state's version", version);
}

export class Definition {
  /**
   * @param {"flat_map" | "reduce" | "aggregate" | "process"} kind
   * @param {Options} options
   * @param {(instance: Instance, op: number) => void} run Answers `APPLY`, `SCAN` or `RESULT`.
   * @param {boolean} [merge]
   */
  constructor(kind, options, run, merge = false) {
    const { config, open, outputs = {}, migrate = {} } = options;
    this.kind = kind;
    this.run = run;
    this.merge = merge;
    this.input = codecOf(options.input, "`input`");
    this.output = codecOf(options.output, "`output`");
    this.outputs = Object.entries(outputs).map(([name, type]) => ({
      name,
      codec: codecOf(type, `the output \`${name}\``),
    }));
    // A `flat_map` has no state. Giving it a type all the same spares the rest a case.
    this.state = kind === "flat_map" ? this.output : codecOf(options.state, "`state`");
    if (kind !== "flat_map" && this.state.nullable) {
      throw new TypeError(
        "a state or accumulator cannot be `nullable`: null means that there is none",
      );
    }
    this.associative = Boolean(options.associative);
    this.stateVersion = checkVersion(options.stateVersion ?? 1);
    this.migrations = new Map(
      Object.entries(migrate).map(([version, hook]) => [
        checkVersion(Number(version)),
        checkHook(hook, `\`migrate[${version}]\``),
      ]),
    );
    /** @type {Codec | undefined} */
    this.config = config === undefined || isType(config) ? config : defineObject(config, true);
    this.open = open === undefined ? undefined : checkHook(open, "`open`");
  }

  /** @param {string} name */
  describe(name) {
    const keyed = {
      state: this.state.valueType,
      state_version: this.stateVersion,
      migrates_from: [...this.migrations.keys()],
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
