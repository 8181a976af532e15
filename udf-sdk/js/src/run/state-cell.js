// The plain state of a `process` function, which stays decoded for the length of a run.

/** @import { Codec } from "../values/codec.js" */
/** @import { Binary } from "../wire/binary.js" */
/** @import { Reply } from "../wire/reply.js" */
import { STATE, UNSAVED } from "../wire/abi.js";

/** From this size on, encoding after every record costs more than a call. */
const LARGE_STATE = 256;

/** What the event in hand has done with the state. Each step includes the ones before it. */
const UNTOUCHED = 0;
const MAY_BE_CHANGED = 1;
const ASSIGNED = 2;
const REPLACED = 3;

export class StateCell {
  /** @type {Binary | null} The last known encoding. */
  saved = null;
  /** @type {unknown} The decoded state, or `undefined` until an event needs it. */
  held = undefined;
  use = UNTOUCHED;
  /** @type {number[]} Where the reply has `UNSAVED` frames, from the last record that wrote. */
  unsaved = [];
  /** The input index of that record. */
  writer = 0;

  /**
   * @param {Codec} codec
   * @param {Reply} reply
   * @param {() => boolean} mayLeaveUnsaved Whether the ABI allows `UNSAVED` for the event in hand.
   */
  constructor(codec, reply, mayLeaveUnsaved) {
    this.codec = codec;
    this.reply = reply;
    this.mayLeaveUnsaved = mayLeaveUnsaved;
  }

  /** What the function sees of it. */
  handle() {
    return Object.defineProperty({}, "value", {
      get: () => {
        if (this.held === undefined)
          this.held = this.saved === null ? null : this.codec.decode(this.saved);
        const { held } = this;
        if (typeof held === "object" && held !== null) this.use ||= MAY_BE_CHANGED;
        return held;
      },
      set: (value) => {
        const next = value === null || value === undefined ? null : this.codec.check(value);
        this.use = next === this.held && this.use !== REPLACED ? ASSIGNED : REPLACED;
        this.held = next;
      },
    });
  }

  /**
   * Starts from an encoding: a new run's, or the last one after a failed event.
   * @param {Binary | null} saved
   */
  reset(saved) {
    this.saved = saved;
    this.held = undefined;
    this.use = UNTOUCHED;
    this.unsaved.length = 0;
  }

  /**
   * Answers for an event that has succeeded.
   * @param {boolean} endsRun
   */
  commit(endsRun) {
    const { use, held, saved, reply, unsaved } = this;
    if (use === UNTOUCHED && unsaved.length === 0) return;
    this.use = UNTOUCHED;
    const isLarge = saved !== null && saved.length >= LARGE_STATE;

    if (isLarge && held !== null && this.mayLeaveUnsaved() && (use < REPLACED || this.#detach())) {
      if (use !== UNTOUCHED) {
        unsaved.length = 0;
        this.writer = reply.input;
      }
      unsaved.push(reply.pieces.length);
      return reply.short(UNSAVED, 0, "", "");
    }

    const encoded = held === null ? null : this.codec.encode(held);
    if (use === UNTOUCHED) {
      // `ttl` counts from the record that has the `STATE`, so it goes to the last one that wrote.
      reply.replace(unsaved, this.writer, STATE, /** @type {Binary} */ (encoded));
    } else if (use >= ASSIGNED || isLarge || encoded !== saved) {
      // A large state counts as written once it is read, as it does when it is left unsaved.
      reply.short(STATE, 0, "", encoded);
    }
    this.saved = encoded;
    unsaved.length = 0;
    if (endsRun || !this.#detach()) this.held = undefined;
  }

  /**
   * Makes `held` what decoding would give, so that the next event sees the same wherever a batch
   * ends, and cannot change an object that the function shares. Returns whether that was possible.
   */
  #detach() {
    try {
      if (typeof this.held === "object" && this.held !== null)
        this.held = this.codec.copy(this.held);
      return true;
    } catch {
      return false;
    }
  }
}
