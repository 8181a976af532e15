/** @import { Send } from "./client.js" */
/** @import { StateDeclaration } from "./declaration.js" */
import { StateClient } from "./client.js";
import { ListState } from "./list.js";
import { MapState } from "./map.js";
import { ValueState } from "./value.js";

/**
 * What a function sees of its named states.
 * @type {(states: Map<string, StateDeclaration>, send: Send) => object}
 */
export function openStates(states, send) {
  const handles = [...states].map(([name, { kind, key, codec }], index) => {
    const client = new StateClient(name, index, codec, send);
    if (key) return [name, new MapState(client, key)];
    return [name, kind === "list" ? new ListState(client) : new ValueState(client)];
  });
  // Assigning to one would otherwise replace the handle, and store nothing.
  return Object.freeze(Object.fromEntries(handles));
}
