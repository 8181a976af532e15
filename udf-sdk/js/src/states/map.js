/** @import { Codec } from "../values/codec.js" */
/** @import { Binary } from "../wire/binary.js" */
/** @import { StateClient } from "./client.js" */
/** @import { Answer } from "../wire/requests.js" */
import { within } from "../errors.js";
import { encodeU32 } from "../wire/numbers.js";
import {
  AFTER_KEY,
  FROM_KEY,
  FROM_START,
  GET,
  MAX_MAP_KEY,
  REMOVE,
  SCAN,
} from "../wire/requests.js";
import { NamedState } from "./named-state.js";

export class MapState extends NamedState {
  #client;
  #keyCodec;

  /**
   * @param {StateClient} client
   * @param {Codec} keyCodec
   */
  constructor(client, keyCodec) {
    super(client);
    this.#client = client;
    this.#keyCodec = keyCodec;
  }

  get size() {
    return this.#client.count();
  }

  /** @param {unknown} key */
  get(key) {
    return this.#client.get(this.#encodeKey(key));
  }

  /** @param {unknown} key */
  has(key) {
    return this.#client.read(GET, this.#encodeKey(key)).length > 0;
  }

  /**
   * @param {unknown} key
   * @param {unknown} value
   */
  set(key, value) {
    this.#client.put(this.#encodeKey(key), value);
    return this;
  }

  /** @param {unknown} key */
  delete(key) {
    return this.#client.write(REMOVE, this.#encodeKey(key)).length > 0;
  }

  /** @param {unknown} [from] */
  keys(from) {
    return this.#scan(from, (key) => key);
  }

  /** @param {unknown} [from] */
  values(from) {
    return this.#scan(from, (_key, value) => this.#client.codec.read(value));
  }

  /** @param {unknown} [from] */
  entries(from) {
    return this.#scan(from, (key, value) => [key, this.#client.codec.read(value)]);
  }

  /** @param {(value: unknown, key: unknown, map: this) => void} visit */
  forEach(visit) {
    for (const [key, value] of this) visit(value, key, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  /**
   * @template T
   * @param {unknown} from
   * @param {(key: unknown, value: Answer) => T} take
   */
  #scan(from, take) {
    let start = from === undefined ? FROM_START : FROM_KEY + this.#encodeKey(from);
    return this.#client.iterate(
      SCAN,
      (most) => encodeU32(most) + start,
      (answer) => {
        const key = this.#keyCodec.read(answer.nextItem());
        start = AFTER_KEY + answer.value();
        return take(key, answer.nextItem());
      },
    );
  }

  /** @param {unknown} key */
  #encodeKey(key) {
    try {
      const encoded = /** @type {Binary} */ (this.#keyCodec.encode(key));
      if (encoded.length <= MAX_MAP_KEY) return encoded;
      throw new RangeError(`it may have ${MAX_MAP_KEY} bytes, and has ${encoded.length}`);
    } catch (error) {
      throw within(`a key of state \`${this.#client.name}\``, error);
    }
  }
}
