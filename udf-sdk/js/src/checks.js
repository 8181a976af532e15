// Checks of the options and hooks that a function is declared with.

import { NOT_ASYNC, mismatch, refuseUnknown } from "./errors.js";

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
export function checkVersion(version) {
  if (typeof version === "number" && version >>> 0 === version) return version;
  throw mismatch("a whole number as a state's version", version);
}

/** @type {(migrate?: Record<number, unknown>) => Map<number, Hook>} */
export function checkMigrations(migrate = {}) {
  return new Map(
    Object.entries(migrate).map(([version, hook]) => [
      checkVersion(Number(version)),
      checkHook(hook, `\`migrate[${version}]\``),
    ]),
  );
}
