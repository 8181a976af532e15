/** @import { StateClient } from "./client.js" */
import { mismatch } from "../errors.js";
import { encodeI64, encodeU32 } from "../wire/numbers.js";
import { APPEND, Answer, RANGE, TRIM } from "../wire/requests.js";
import { MAX_PAGE } from "./client.js";
import { NamedState } from "./named-state.js";

/** @type {(index: unknown) => number} */
function checkIndex(index) {
  if (typeof index === "number") return Math.trunc(index) || 0;
  throw mismatch("a number as a position in a list", index);
}

export class ListState extends NamedState {
  #client;

  /** @param {StateClient} client */
  constructor(client) {
    super(client);
    this.#client = client;
  }

  get length() {
    return this.#client.count();
  }

  /** @param {unknown[]} items */
  push(...items) {
    const client = this.#client;
    for (const item of items.map((item) => client.encode(item))) client.write(APPEND, item);
  }

  /** @param {number} index */
  at(index) {
    let position = checkIndex(index);
    if (position < 0) position += this.length;
    return position < 0 ? undefined : this.slice(position, position + 1)[0];
  }

  slice(start = 0, end = Infinity) {
    const client = this.#client;
    const to = this.#position(end);
    const items = [];
    for (let next = this.#position(start); next < to;) {
      const most = Math.min(to - next, MAX_PAGE);
      const answer = new Answer(client.read(RANGE, encodeI64(next) + encodeU32(most)));
      if (answer.size === 0) break;
      for (; answer.valueEnd < answer.size; next++)
        items.push(client.codec.read(answer.nextItem()));
    }
    return items;
  }

  trim(start = 0, end = Infinity) {
    const from = this.#position(start);
    this.#client.write(TRIM, encodeI64(from) + encodeI64(Math.max(from, this.#position(end))));
  }

  values() {
    const { read } = this.#client.codec;
    let next = 0;
    return this.#client.iterate(
      RANGE,
      (most) => encodeI64(next) + encodeU32(most),
      (answer) => {
        next++;
        return read(answer.nextItem());
      },
    );
  }

  *entries() {
    let index = 0;
    for (const item of this) yield /** @type {const} */ ([index++, item]);
  }

  /** @param {(item: unknown, index: number, list: this) => void} visit */
  forEach(visit) {
    // As for an `Array`, it leaves out what `visit` appends.
    const { length } = this;
    for (const [index, item] of this.entries()) {
      if (index >= length) break;
      visit(item, index, this);
    }
  }

  [Symbol.iterator]() {
    return this.values();
  }

  /**
   * A negative index counts from the end, as for an `Array`.
   * @param {number} index
   */
  #position(index) {
    const whole = checkIndex(index);
    return whole < 0 ? Math.max(whole + this.length, 0) : Math.min(whole, Number.MAX_SAFE_INTEGER);
  }
}
