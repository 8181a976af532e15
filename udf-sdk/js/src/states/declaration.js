// Named states as the user declares them.

/** @import * as Api from "../../types/index.js" */
import { checkMigrations } from "../checks.js";
import { mismatch, refuseUnknown } from "../errors.js";
import { codecOf } from "../values/codec.js";

const KEY_TYPES = ["text", "bytes", "i64"];

export class StateDeclaration {
  /**
   * @param {"value" | "list" | "map"} kind
   * @param {unknown} keyType
   * @param {unknown} type
   * @param {Api.StateOptions<unknown>} [options]
   */
  constructor(kind, keyType, type, options = {}) {
    refuseUnknown("option", options, ["migrate"]);
    this.kind = kind;
    this.key = kind === "map" ? codecOf(keyType, "a map's keys") : undefined;
    this.codec = codecOf(type, `a ${kind} state's values`);
    this.migrations = checkMigrations(options.migrate);
    if (this.key && (this.key.nullable || !KEY_TYPES.includes(this.key.valueType))) {
      throw new TypeError("a map's keys must be `text`, `bytes` or `i64`");
    }
    if (this.codec.nullable) throw new TypeError("a named state's values cannot be `nullable`");
  }

  /** @param {string} name */
  describe(name) {
    return {
      name,
      kind: this.kind,
      ...(this.key && { key: this.key.valueType }),
      type: this.codec.valueType,
      migrates: this.migrations.size > 0,
    };
  }
}

/** @type {(states: Record<string, unknown>) => Map<string, StateDeclaration>} */
export function checkStates(states) {
  const checked = new Map();
  for (const [name, state] of Object.entries(states)) {
    if (!(state instanceof StateDeclaration)) {
      throw mismatch(`a \`valueState\`, \`listState\` or \`mapState\` as \`${name}\``, state);
    }
    checked.set(name, state);
  }
  return checked;
}

/** @type {(...parts: ConstructorParameters<typeof StateDeclaration>) => never} */
function declare(...parts) {
  return /** @type {never} */ (new StateDeclaration(...parts));
}

/** @type {typeof Api.valueState} */
export const valueState = (type, options) => declare("value", undefined, type, options);

/** @type {typeof Api.listState} */
export const listState = (type, options) => declare("list", undefined, type, options);

/** @type {typeof Api.mapState} */
export const mapState = (key, type, options) => declare("map", key, type, options);
