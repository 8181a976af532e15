// The host's side of named states, in memory.

/** @import { Send } from "../states/client.js" */
/** @import { StateDeclaration } from "../states/declaration.js" */
/** @import { Binary } from "../wire/binary.js" */
import { toBytes } from "../wire/binary.js";
import { encodeI64, encodeU32, viewOf } from "../wire/numbers.js";
import * as request from "../wire/requests.js";

/** @typedef {[key: Binary, value: Binary]} Entry The key of a value or a list's item is empty. */

/** The host ends a page once it has this many bytes. */
const PAGE_SIZE = 64 * 1024;

/** @type {(body: Binary, at: number) => number} */
const u32 = (body, at) => viewOf(body.slice(at, at + 4)).getUint32(0, true);

/** @type {(body: Binary, at: number) => number} */
const u64 = (body, at) => Number(viewOf(body.slice(at, at + 8)).getBigUint64(0, true));

/** @type {(entries: Entry[], start: number, most: number, withKeys: boolean) => Binary} */
function page(entries, start, most, withKeys) {
  let answer = "";
  for (const [key, value] of entries.slice(start, start + most)) {
    if (withKeys) answer += encodeU32(key.length) + key;
    answer += encodeU32(value.length) + value;
    if (answer.length >= PAGE_SIZE) break;
  }
  return answer;
}

/**
 * Where `key` is or belongs in sorted entries, and 1 if it is there.
 * @type {(entries: Entry[], key: Binary, isNumeric: boolean) => [at: number, found: number]}
 */
function search(entries, key, isNumeric) {
  /** @type {(key: Binary) => Binary | bigint} */
  const order = (key) => (isNumeric ? viewOf(key).getBigInt64(0, true) : key);
  const wanted = order(key);
  let low = 0;
  for (let high = entries.length; low < high;) {
    const middle = (low + high) >> 1;
    if (order(entries[middle][0]) < wanted) low = middle + 1;
    else high = middle;
  }
  return [low, entries[low]?.[0] === key ? 1 : 0];
}

/** @type {(entries: Entry[], isNumeric: boolean, code: number, body: Binary) => Binary} */
function carryOut(entries, isNumeric, code, body) {
  switch (code) {
    case request.GET: {
      const [at, found] = search(entries, body, isNumeric);
      return found ? `\x01${entries[at][1]}` : "";
    }
    case request.PUT: {
      const split = 4 + u32(body, 0);
      const key = body.slice(4, split);
      entries.splice(...search(entries, key, isNumeric), [key, body.slice(split)]);
      return "";
    }
    case request.REMOVE:
      return entries.splice(...search(entries, body, isNumeric)).length > 0 ? "\x01" : "";
    case request.COUNT:
      return encodeI64(entries.length);
    case request.CLEAR:
      entries.length = 0;
      return "";
    case request.APPEND:
      entries.push(["", body]);
      return "";
    case request.RANGE:
      return page(entries, u64(body, 0), u32(body, 8), false);
    case request.TRIM:
      entries.splice(u64(body, 8));
      entries.splice(0, u64(body, 0));
      return "";
    case request.SCAN: {
      const from = body[4];
      const [at, found] =
        from === request.FROM_START ? [0, 0] : search(entries, body.slice(5), isNumeric);
      return page(entries, from === request.AFTER_KEY ? at + found : at, u32(body, 0), true);
    }
    default:
      throw new TypeError(`unknown request ${code}`);
  }
}

/** One key's named states. */
export class MemoryStates {
  /** @type {Entry[][]} */
  #contents;
  #isNumeric;

  /** @param {Map<string, StateDeclaration>} states */
  constructor(states) {
    this.#isNumeric = [...states.values()].map(({ key }) => key?.valueType === "i64");
    this.#contents = this.#isNumeric.map(() => []);
  }

  /** @type {Send} */
  send = (code, state, body) =>
    toBytes(carryOut(this.#contents[state], this.#isNumeric[state], code, body));

  /**
   * Takes back what `work` wrote if it throws.
   * @template T
   * @param {() => T} work
   */
  atomically(work) {
    const before = this.#contents.map((entries) => entries.slice());
    try {
      return work();
    } catch (error) {
      this.#contents = before;
      throw error;
    }
  }
}
