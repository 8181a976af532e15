// Runs of a `process` function.

/** @import { Clock, Timers } from "../../types/index.js" */
/** @import { Hook } from "../checks.js" */
/** @import { Instance } from "./instance.js" */
import { refuseResult } from "../errors.js";
import { CANCEL, CLOCK, DEFER, RECORD, STATE, TIMER, WATERMARK } from "../wire/abi.js";
import { END, Frames } from "../wire/frames.js";
import { encodeTime, roundedTime } from "../wire/numbers.js";
import { encodeTimer, readTimer } from "../wire/parts.js";
import { StateCell } from "./state-cell.js";

/** Stands in for `context.state` in a function that has only named states. */
const NO_STATE = Object.defineProperty({}, "value", { get: refuseState, set: refuseState });

function refuseState() {
  throw new TypeError("the function has no `state` among its options");
}

/**
 * What a run has done to its timers, which the host could not know when it made the call: the
 * earliest that it set on each clock, and whether it cancelled any. It counts those of failed events
 * too, as a needless `DEFER` costs only time.
 * @typedef {{ event?: number, processing?: number, cancelled?: boolean }} Changes
 */

/** @type {(instance: Instance, onRecord: Hook, onTimer: Hook | undefined) => void} */
export function runProcess(instance, onRecord, onTimer) {
  const { frames, reply, out, definition } = instance;
  const state = new StateCell(definition.state, reply, mayLeaveUnsaved);
  const ahead = new Frames(frames.bytes);
  /** @type {Changes} */
  let changes = {};
  let allowsUnsaved = false;
  /** Whether the host will run the rest of this run in a later call. */
  let skipping = false;

  /** @type {(action: number, clock: Clock, time: unknown, tag: string) => void} */
  const write = (action, clock, time, tag) => {
    const value = encodeTimer(clock, tag);
    reply.frame(action, 0, encodeTime(time), "", value, "");
  };
  /** @type {Timers} */
  const timers = {
    set(clock, time, tag = "") {
      if (!onTimer) throw new TypeError("a function that sets timers needs `onTimer`");
      write(TIMER, clock, time, tag);
      changes[clock] = Math.min(changes[clock] ?? Infinity, Number(time));
    },
    cancel(clock, time, tag = "") {
      write(CANCEL, clock, time, tag);
      changes.cancelled = true;
    },
  };
  const context = Object.assign(instance.context, {
    state: definition.hasState ? state.handle() : NO_STATE,
    states: instance.states,
    timers,
    watermark: -Infinity,
    processingTime: 0,
  });

  /**
   * Whether an event with this tag and watermark may no longer be the key's next one.
   * @type {(tag: number, watermark: number) => boolean}
   */
  const outdated = (tag, watermark) =>
    (changes.cancelled && tag === TIMER) ||
    (changes.event !== undefined && changes.event <= watermark) ||
    (changes.processing !== undefined && changes.processing <= context.processingTime);

  /**
   * A record may leave its state to the run's next event, if that is a record that will be run.
   * @returns {boolean}
   */
  function mayLeaveUnsaved() {
    if (!allowsUnsaved || frames.tag !== RECORD) return false;
    let { watermark } = context;
    ahead.end = frames.end;
    for (let tag; (tag = ahead.next()) !== END && tag !== STATE && tag !== TIMER;) {
      if (tag === RECORD) return !outdated(tag, watermark);
      if (tag === WATERMARK) watermark = roundedTime(ahead.time() ?? 0n);
    }
    return false;
  }

  for (let tag; (tag = frames.next()) !== END;) {
    if (tag === STATE) {
      frames.runAt = frames.at;
      state.reset(frames.value());
      changes = {};
      skipping = false;
    } else if (tag === WATERMARK) {
      context.watermark = roundedTime(frames.time() ?? 0n);
    } else if (tag === CLOCK) {
      context.processingTime = roundedTime(frames.time() ?? 0n);
      allowsUnsaved = frames.value() === "\x01";
    } else if ((tag === RECORD || tag === TIMER) && !skipping) {
      reply.begin(frames.index);
      if (outdated(tag, context.watermark)) {
        reply.short(DEFER, 0, "", "");
        skipping = true;
        continue;
      }
      try {
        const returned =
          tag === RECORD
            ? onRecord(definition.input.read(frames), out, context)
            : onTimer?.(readTimer(frames), out, context);
        if (returned !== undefined) refuseResult(returned);
        state.commit(frames.endsRun());
      } catch (error) {
        reply.error(error);
        // Nothing has the state as it was before this event, so the host goes back to a saved one.
        skipping = state.unsaved.length > 0;
        state.reset(state.saved);
      }
    }
  }
}
