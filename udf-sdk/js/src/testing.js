// Runs a function under Node, through the same frames and checks as in a module.

/** @import { Timer } from "../types/index.js" */
/** @import * as Api from "../types/testing.js" */
/** @import { Binary } from "./wire/binary.js" */
import "./testing/node.js";
import { Definition } from "./definition.js";
import { mismatch } from "./errors.js";
import { Instance } from "./run/instance.js";
import { openStates } from "./states/handles.js";
import { MemoryStates } from "./testing/memory-states.js";
import { encodeInput, readEmitted, writeEvent } from "./testing/records.js";
import { codecOf } from "./values/codec.js";
import { stringifyJson } from "./values/json.js";
import * as abi from "./wire/abi.js";
import { encodeUtf8, fromBytes } from "./wire/binary.js";
import { END, Frames } from "./wire/frames.js";
import { encodeI64 } from "./wire/numbers.js";
import { encodeAttribute, encodeName, encodeTimer, readTimer } from "./wire/parts.js";
import { Reply } from "./wire/reply.js";
import { MERGED } from "./wire/requests.js";

/** A job's default `max_output`. */
const REPLY_LIMIT = 64 * 2 ** 20;

class Harness {
  /** @type {Map<string, Binary | null>} */
  #states = new Map();
  /** @type {Map<string, MemoryStates>} */
  #namedStates = new Map();
  /** @type {MemoryStates[]} Those of the call in hand: its key's, and the other accumulator's. */
  #inUse = [];
  /** @type {Map<string, Timer[]>} */
  #timers = new Map();
  /** @type {unknown[]} */
  #failures = [];
  #definition;
  #instance;

  /**
   * @param {Definition} definition
   * @param {Parameters<typeof Api.harness>[1]} setup
   */
  constructor(definition, { config = {}, files = {} } = {}) {
    this.#definition = definition;
    this.#instance = new Instance(definition, {
      fail(reason) {
        throw new RangeError(reason);
      },
      state: (request) => {
        const [code, state] = request;
        const owner = this.#inUse[state < MERGED ? 0 : 1];
        return owner.send(code, state % MERGED, fromBytes(request.subarray(4)));
      },
      trace: (thrown) => {
        this.#failures.push(thrown);
        return "";
      },
    });
    this.#call(abi.OPEN, (call) => {
      call.short(abi.CONFIG, 0, "", encodeUtf8(stringifyJson(config)));
      call.short(abi.REPLY_LIMIT, 0, "", encodeI64(REPLY_LIMIT));
      for (const [name, content] of Object.entries(files)) {
        call.short(abi.FILE, abi.KEY, encodeUtf8(name), encodeName(content, "a file"));
      }
    });
  }

  /** @type {(value: unknown, circumstances?: Api.Circumstances) => Api.Emitted<unknown>[]} */
  send(value, circumstances = {}) {
    return this.#apply(abi.RECORD, encodeInput(this.#definition.input, value), circumstances);
  }

  /** @type {(timer: Timer, circumstances?: Api.Circumstances) => Api.Emitted<unknown>[]} */
  fire(timer, circumstances = {}) {
    this.#require("fire", "process");
    const { clock, time, tag } = timer;
    const now = clock === "event" ? { watermark: time } : { processingTime: time };
    return this.#apply(
      abi.TIMER,
      encodeTimer(clock, tag),
      { ...now, ...circumstances, time },
      timer,
    );
  }

  /** @type {(other: unknown, circumstances?: Api.MergeCircumstances) => void} */
  merge(other, circumstances = {}) {
    this.#require("merge", "reduce", "aggregate");
    this.#apply(abi.MERGE, this.#definition.state.encode(other), circumstances);
  }

  /** @type {(circumstances?: Api.Circumstances) => Api.Emitted<unknown>[]} */
  result(circumstances = {}) {
    this.#require("result", "aggregate");
    const { key = "" } = circumstances;
    const state = this.#states.get(key) ?? null;
    if (state === null) throw new Error(`the key ${JSON.stringify(key)} has no accumulator yet`);
    return this.#absorb(
      this.#callWithStates(abi.RESULT, circumstances, (call) =>
        writeEvent(call, abi.RECORD, state, circumstances),
      ),
      key,
    );
  }

  /** @type {(version: number, type: unknown, old: unknown, name?: string) => unknown} */
  migrate(version, type, old, name) {
    const attributes = name === undefined ? "" : encodeAttribute(abi.STATE_NAME, encodeUtf8(name));
    const answers = this.#call(abi.MIGRATE, (call) => {
      call.short(abi.STATE_VERSION, 0, "", encodeI64(version));
      call.frame(
        abi.STATE,
        0,
        "",
        "",
        codecOf(type, "the old state's type").encode(old),
        attributes,
      );
    });
    answers.next();
    const named = name === undefined ? undefined : this.#definition.states.get(name);
    return (named?.codec ?? this.#definition.state).read(answers);
  }

  state(key = "") {
    const state = this.#states.get(key) ?? null;
    return state === null ? null : this.#definition.state.decode(state);
  }

  states(key = "") {
    return openStates(this.#definition.states, this.#statesOf(key).send);
  }

  timers(key = "") {
    return (this.#timers.get(key) ?? []).toSorted((a, b) => a.time - b.time);
  }

  /** @type {(method: string, ...kinds: string[]) => void} */
  #require(method, ...kinds) {
    const { kind } = this.#definition;
    if (!kinds.includes(kind))
      throw new TypeError(`\`${method}\` is for a ${kinds.join(" or ")} function, not a ${kind}`);
  }

  /** @type {(op: number, write: (call: Reply) => void) => Frames} */
  #call(op, write) {
    const call = new Reply(this.#instance.reply.host);
    write(call);
    const answers = this.#instance.call(op, call.finish());
    if (this.#failures.length > 0) throw this.#failures.splice(0)[0];
    return new Frames(answers);
  }

  /** @param {string} key */
  #statesOf(key) {
    const states = this.#namedStates.get(key) ?? new MemoryStates(this.#definition.states);
    this.#namedStates.set(key, states);
    return states;
  }

  /** @type {(op: number, circumstances: Api.MergeCircumstances, write: (call: Reply) => void) => Frames} */
  #callWithStates(op, { key = "", otherKey }, write) {
    const own = this.#statesOf(key);
    const other =
      otherKey === undefined ? new MemoryStates(this.#definition.states) : this.#statesOf(otherKey);
    this.#inUse = [own, other];
    return own.atomically(() => this.#call(op, write));
  }

  /** @type {(tag: number, value: Binary | null, circumstances: Api.Circumstances, due?: Timer) => Api.Emitted<unknown>[]} */
  #apply(tag, value, circumstances, due) {
    const { key = "", watermark = -Infinity, processingTime = 0 } = circumstances;
    const answers = this.#callWithStates(abi.APPLY, circumstances, (call) => {
      if (this.#definition.kind !== "flat_map") {
        writeEvent(call, abi.CLOCK, "", { time: processingTime });
        writeEvent(call, abi.STATE, this.#states.get(key) ?? null, { key });
        writeEvent(call, abi.WATERMARK, "", { time: watermark });
      }
      writeEvent(call, tag, value, circumstances);
    });
    if (due) this.#change(key, due, false);
    return this.#absorb(answers, key);
  }

  /**
   * Does what the host does with a reply, and returns its records.
   * @type {(answers: Frames, key: string) => Api.Emitted<unknown>[]}
   */
  #absorb(answers, key) {
    const emitted = [];
    for (let tag; (tag = answers.next()) !== END;) {
      if (tag === abi.STATE) this.#states.set(key, answers.value());
      else if (tag === abi.TIMER || tag === abi.CANCEL)
        this.#change(key, readTimer(answers), tag === abi.TIMER);
      else emitted.push(readEmitted(answers, this.#definition));
    }
    return emitted;
  }

  /** @type {(key: string, timer: Timer, pending: boolean) => void} */
  #change(key, timer, pending) {
    const others = this.timers(key).filter(
      ({ clock, time, tag }) => clock !== timer.clock || time !== timer.time || tag !== timer.tag,
    );
    this.#timers.set(key, pending ? [...others, timer] : others);
  }
}

/** @type {typeof Api.harness} */
export const harness = (udf, setup) => {
  if (!(udf instanceof Definition))
    throw mismatch("a function made by `flatMap`, `reduce` or the like", udf);
  return /** @type {never} */ (new Harness(udf, setup));
};
