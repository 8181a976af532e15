// The wording of errors about values.

const SHOWN = 40;

/** @type {(value: unknown) => string} */
function describe(value) {
  if (typeof value === "string") {
    return value.length > SHOWN ? "a string" : `the string ${JSON.stringify(value)}`;
  }
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return "an array";
  if (value instanceof Promise) return `a promise: ${NOT_ASYNC}`;
  const name = Object.getPrototypeOf(value)?.constructor?.name;
  return name && name !== "Object" ? `an instance of ${name}` : "an object";
}

export const NOT_ASYNC = "a function must finish before it returns, as a module has no event loop";

/** @type {(expected: string, value: unknown) => TypeError} */
export function mismatch(expected, value) {
  return new TypeError(`expected ${expected}, got ${describe(value)}`);
}

/**
 * Says where one of the SDK's own errors arose.
 * @type {(place: string, error: unknown) => unknown}
 */
export function within(place, error) {
  if (error instanceof Error) error.message = `${place}: ${error.message}`;
  return error;
}

/** @type {(noun: string, given: object, known: string[]) => void} */
export function refuseUnknown(noun, given, known) {
  const unknown = Object.keys(given).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const expected = known.map((name) => `\`${name}\``).join(", ") || "none";
  throw new TypeError(`unknown ${noun} \`${unknown}\`, expected ${expected}`);
}

/**
 * Refuses a result that shows that the function's work is undone or would be lost.
 * @type {(returned: unknown) => void}
 */
export function refuseResult(returned) {
  if (returned instanceof Promise)
    throw new TypeError(`the function returned a promise: ${NOT_ASYNC}`);
  if (Array.isArray(returned) && returned[0] !== undefined) {
    throw new TypeError("the function returned an array: give each value to `out.emit` instead");
  }
}

/**
 * One line for whatever was thrown, with its causes.
 * @type {(thrown: unknown) => string}
 */
export function reason(thrown) {
  try {
    const chain = [thrown];
    for (let last = thrown; last instanceof Error && last.cause !== undefined; last = last.cause) {
      if (chain.includes(last.cause)) break;
      chain.push(last.cause);
    }
    const plain = (/** @type {unknown} */ link) => link?.toString === Object.prototype.toString;
    return chain.map((link) => (plain(link) ? JSON.stringify(link) : String(link))).join(": ");
  } catch {
    return "the function threw a value that has no text";
  }
}
