// The component's two exports.

/** @import { Origins } from "./trace.js" */
import host from "wasmill:udf/host@1.1.0";
import { Definition } from "../definition.js";
import { Instance } from "../run/instance.js";
import { OPEN } from "../wire/abi.js";
import { start } from "./globals.js";
import { userFrames } from "./trace.js";

/**
 * @param {Record<string, unknown>} exported The exports of the user's entry file.
 * @param {Origins} origins
 */
export function serve(exported, origins) {
  const functions = Object.entries(exported).flatMap(([name, definition]) =>
    definition instanceof Definition ? { name, definition } : [],
  );
  if (functions.length === 0) {
    throw new Error("the entry file exports no function such as `export const f = map(...)`");
  }
  const manifest = JSON.stringify({
    abi: 1,
    functions: functions.map(({ name, definition }) => definition.describe(name)),
  });
  /** @type {(thrown: unknown) => string} */
  const trace = (thrown) =>
    thrown instanceof Error ? userFrames(String(thrown.stack), origins).join("\n") : "";
  /** @type {Instance} */
  let instance;

  return {
    manifest: () => manifest,
    /** @type {(index: number, op: number, frames: Uint8Array) => Uint8Array} */
    call(index, op, frames) {
      if (op === OPEN) {
        start();
        instance = new Instance(functions[index].definition, {
          fail: host.fail,
          state: host.state,
          trace,
        });
      }
      return instance.call(op, frames);
    },
  };
}
