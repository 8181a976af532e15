import { Buffer } from "node:buffer";

import { i64, sized } from "./bytes.js";

const [PUT, REMOVE, COUNT, APPEND, RANGE, TRIM, SCAN] = [1, 2, 3, 5, 6, 7, 8];

/** One list, and one map whose keys are ASCII, with the requests that the tests make of them. */
export class NamedStates {
  list = [];
  map = new Map();
  requests = 0;

  answer(request) {
    this.requests++;
    return Buffer.concat(this.#parts(request[0], request.subarray(4)) ?? []);
  }

  #parts(code, body) {
    const position = (offset) => Number(body.readBigUInt64LE(offset));
    if (code === COUNT) return [i64(this.list.length)];
    if (code === RANGE) {
      return this.list.slice(position(0), position(0) + body.readUInt32LE(8)).map(sized);
    }
    if (code === SCAN) return this.#scan(body.readUInt32LE(), body[4], String(body.subarray(5)));

    if (code === APPEND) this.list.push(body);
    else if (code === TRIM) this.list = this.list.slice(position(0), position(8));
    else if (code === REMOVE) this.map.delete(String(body));
    else if (code === PUT) {
      const value = 4 + body.readUInt32LE();
      this.map.set(String(body.subarray(4, value)), body.subarray(value));
    } else throw new Error(`the tests have no request ${code}`);
  }

  #scan(most, from, first) {
    const keys = [...this.map.keys()]
      .sort()
      .filter((key) => (from === 2 ? key > first : key >= first));
    return keys.slice(0, most).flatMap((key) => [sized(key), sized(this.map.get(key))]);
  }
}
