/** @import { StateClient } from "./client.js" */
import { CLEAR } from "../wire/requests.js";

/** What values, lists and maps have in common. */
export class NamedState {
  #client;

  /** @param {StateClient} client */
  constructor(client) {
    this.#client = client;
  }

  clear() {
    this.#client.write(CLEAR, "");
  }

  /** Without this, it would be written as `{}`. */
  toJSON() {
    throw new TypeError(`JSON cannot hold the state \`${this.#client.name}\`: read it first`);
  }
}
