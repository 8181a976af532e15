/** @import { StateClient } from "./client.js" */
import { NamedState } from "./named-state.js";

export class ValueState extends NamedState {
  #client;

  /** @param {StateClient} client */
  constructor(client) {
    super(client);
    this.#client = client;
  }

  get() {
    return this.#client.get("");
  }

  /** @param {unknown} value */
  set(value) {
    this.#client.put("", value);
  }
}
