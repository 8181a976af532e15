// Runs of a `process` function.

/** @import { Clock, Timers } from "../../types/index.js" */
/** @import { Hook } from "../definition.js" */
/** @import { Codec } from "../values/codec.js" */
/** @import { Binary } from "../wire/binary.js" */
/** @import { Reply } from "../wire/reply.js" */
/** @import { Instance } from "./instance.js" */
import { refuseResult } from "../errors.js";
import { CANCEL, CLOCK, DEFER, RECORD, STATE, TIMER, WATERMARK } from "../wire/abi.js";
import { END } from "../wire/frames.js";
import { encodeTime, roundedTime } from "../wire/numbers.js";
import { encodeTimer, readTimer } from "../wire/parts.js";

/**
 * A key's state. Each event reads it afresh from its encoding, so a failed one leaves no trace, and
 * a function sees the same value wherever a batch ends.
 */
class StateCell {
  /** @type {Binary | null} */
  saved = null;
  /** @type {unknown} The value of the event in hand, or `undefined` until that touches it. */
  held = undefined;

  /** @param {Codec} codec */
  constructor(codec) {
    this.codec = codec;
  }

  /** What the function sees of it. */
  handle() {
    return Object.defineProperty({}, "value", {
      get: () => {
        if (this.held === undefined)
          this.held = this.saved === null ? null : this.codec.decode(this.saved);
        return this.held;
      },
      set: (value) => {
        this.held = value === null || value === undefined ? null : this.codec.check(value);
      },
    });
  }

  /** @param {Reply} reply */
  commit(reply) {
    if (this.held === undefined) return;
    const encoded = this.held === null ? null : this.codec.encode(this.held);
    if (encoded !== this.saved) reply.short(STATE, 0, "", (this.saved = encoded));
  }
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
  const state = new StateCell(definition.state);
  /** @type {Changes} */
  let changes = {};
  let deferred = false;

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
    state: state.handle(),
    timers,
    watermark: -Infinity,
    processingTime: 0,
  });

  /** Whether the frame in hand may no longer be the key's next event. */
  const outdated = () =>
    (changes.cancelled && frames.tag === TIMER) ||
    (changes.event !== undefined && changes.event <= context.watermark) ||
    (changes.processing !== undefined && changes.processing <= context.processingTime);

  for (let tag; (tag = frames.next()) !== END;) {
    if (tag === STATE) {
      frames.runAt = frames.at;
      state.saved = frames.value();
      changes = {};
      deferred = false;
    } else if (tag === WATERMARK) {
      context.watermark = roundedTime(frames.time() ?? 0n);
    } else if (tag === CLOCK) {
      context.processingTime = roundedTime(frames.time() ?? 0n);
    } else if ((tag === RECORD || tag === TIMER) && !deferred) {
      reply.begin(frames.index);
      if (outdated()) {
        reply.short(DEFER, 0, "", "");
        deferred = true;
        continue;
      }
      state.held = undefined;
      try {
        const returned =
          tag === RECORD
            ? onRecord(definition.input.read(frames), out, context)
            : onTimer?.(readTimer(frames), out, context);
        if (returned !== undefined) refuseResult(returned);
        state.commit(reply);
      } catch (error) {
        reply.error(error);
      }
    }
  }
}
