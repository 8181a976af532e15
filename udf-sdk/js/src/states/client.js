// The host holds a named state's content, so every operation is a request.

/** @import { Codec } from "../values/codec.js" */
/** @import { Binary } from "../wire/binary.js" */
import { within } from "../errors.js";
import { encodeU32 } from "../wire/numbers.js";
import { Answer, COUNT, GET, PUT } from "../wire/requests.js";

/**
 * Carries out a request on the state with this index.
 * @typedef {(code: number, state: number, body: Binary) => Uint8Array} Send
 */

/** Pages start small, since a loop may stop early, and grow as it goes on. */
const FIRST_PAGE = 16;
export const MAX_PAGE = 65536;

/** The requests on one state. */
export class StateClient {
  /** Counts the changes, so that a loop can tell that its page is out of date. */
  writes = 0;

  /**
   * @param {string} name
   * @param {number} index
   * @param {Codec} codec
   * @param {Send} send
   */
  constructor(name, index, codec, send) {
    this.name = name;
    this.index = index;
    this.codec = codec;
    this.send = send;
  }

  /** @type {(code: number, body: Binary) => Uint8Array} */
  read(code, body) {
    return this.send(code, this.index, body);
  }

  /** @type {(code: number, body: Binary) => Uint8Array} */
  write(code, body) {
    this.writes++;
    return this.send(code, this.index, body);
  }

  /** @type {(value: unknown) => Binary} */
  encode(value) {
    try {
      return /** @type {Binary} */ (this.codec.encode(value));
    } catch (error) {
      throw within(`state \`${this.name}\``, error);
    }
  }

  /** @param {Binary} key */
  get(key) {
    const answer = this.read(GET, key);
    return answer.length === 0 ? undefined : this.codec.read(new Answer(answer).found());
  }

  /** @type {(key: Binary, value: unknown) => void} */
  put(key, value) {
    this.write(PUT, encodeU32(key.length) + key + this.encode(value));
  }

  count() {
    return Number(new Answer(this.read(COUNT, "")).view.getBigUint64(0, true));
  }

  /**
   * Reads page after page, and sees changes as a loop over an `Array` or a `Map` does.
   * @template T
   * @param {number} code
   * @param {(most: number) => Binary} nextPage Gives the request for what follows the last item.
   * @param {(answer: Answer) => T} take
   */
  *iterate(code, nextPage, take) {
    for (let most = FIRST_PAGE; ;) {
      const { writes } = this;
      const answer = new Answer(this.read(code, nextPage(most)));
      if (answer.size === 0) return;
      do yield take(answer);
      while (answer.valueEnd < answer.size && this.writes === writes);
      // A loop that has written will probably write again, and waste the rest of a longer page.
      most = this.writes === writes ? Math.min(most * 4, MAX_PAGE) : 1;
    }
  }
}
