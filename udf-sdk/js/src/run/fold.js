// Runs of a `reduce` or an `aggregate`.

/** @import { Instance } from "./instance.js" */
import { MERGE, NULL, RECORD, STATE } from "../wire/abi.js";
import { END } from "../wire/frames.js";

/**
 * Takes the accumulator, or `undefined` if there is none, and returns it with the frame in hand.
 * @typedef {(accumulator: unknown) => unknown} Step
 */

/**
 * Folds every run of the call. With `scan` it answers every input.
 * @type {(instance: Instance, scan: boolean, add: Step, merge: Step) => void}
 */
export function fold(instance, scan, add, merge) {
  const { frames, reply } = instance;
  const { read, encode } = instance.definition.state;
  // A step that has written to a named state must not run again.
  const mayRepeat = instance.definition.states.size === 0;
  let tag = frames.next();
  while (tag !== STATE && tag !== END) tag = frames.next();

  while (frames.tag === STATE) {
    const { at, index } = frames;
    frames.runAt = at;
    if (!scan && mayRepeat) {
      // A failed step may have changed the accumulator. Rather than copy that before every step,
      // fold the run as if none fails, and start it again if one does.
      try {
        let accumulator = frames.flags & NULL ? undefined : read(frames);
        let last = index;
        while ((tag = frames.next()) !== STATE && tag !== END) {
          if (tag === RECORD) accumulator = add(accumulator);
          else if (tag === MERGE) accumulator = merge(accumulator);
          else continue;
          last = frames.index;
        }
        reply.input = last;
        if (last !== index) reply.short(STATE, 0, "", encode(accumulator));
        continue;
      } catch {
        frames.moveTo(at, index);
      }
    }
    foldWithCare(instance, scan, add, merge);
  }
}

/**
 * Folds one run, and encodes the accumulator after every step so that it can go back to it.
 * @type {typeof fold}
 */
function foldWithCare({ frames, reply, definition }, scan, add, merge) {
  const { decode, encode } = definition.state;
  let saved = frames.value();
  let accumulator;
  /** The input that `saved` reflects, if the reply does not have it yet. */
  let unsent = -1;
  const send = () => {
    if (unsent < 0) return;
    reply.input = unsent;
    reply.short(STATE, 0, "", saved);
    unsent = -1;
  };

  for (let tag; (tag = frames.next()) !== STATE && tag !== END;) {
    if (tag !== RECORD && tag !== MERGE) continue;
    try {
      if (accumulator === undefined && saved !== null) accumulator = decode(saved);
      accumulator = tag === RECORD ? add(accumulator) : merge(accumulator);
      saved = encode(accumulator);
      unsent = frames.index;
    } catch (error) {
      accumulator = undefined;
      send();
      reply.begin(frames.index);
      reply.error(error);
    }
    if (scan) send();
  }
  send();
}
