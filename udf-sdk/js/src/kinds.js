// The kinds of function: what each accepts, and how it is run.

/** @import * as Api from "../types/index.js" */
/** @import { Hook } from "./checks.js" */
/** @import { Options } from "./definition.js" */
/** @import { Instance } from "./run/instance.js" */
import { checkHook, checkHooks, checkOptions } from "./checks.js";
import { Definition } from "./definition.js";
import { refuseResult } from "./errors.js";
import { foldNumbers } from "./run/fold-numbers.js";
import { fold } from "./run/fold.js";
import { runProcess } from "./run/process.js";
import { codecOf } from "./values/codec.js";
import { text } from "./values/scalars.js";
import { RECORD, RESULT, SCAN } from "./wire/abi.js";
import { END } from "./wire/frames.js";

const PORTS = ["input", "output", "outputs"];
const VERSIONS = ["stateVersion", "migrate"];

/** @type {(...parts: ConstructorParameters<typeof Definition>) => never} */
function define(...parts) {
  return /** @type {never} */ (new Definition(...parts));
}

/**
 * Calls `body` with each record's value, the main output and the context.
 * @type {(instance: Instance, type: import("./values/codec.js").Codec, body: Hook) => void}
 */
function eachRecord({ frames, reply, out, context }, { read }, body) {
  for (let tag; (tag = frames.next()) !== END;) {
    if (tag !== RECORD) continue;
    reply.begin(frames.index);
    try {
      const returned = body(read(frames), out, context);
      if (returned !== undefined) refuseResult(returned);
    } catch (error) {
      reply.error(error);
    }
  }
}

/** @type {(options: Options, prepare: (instance: Instance) => Hook) => never} */
function stateless(options, prepare) {
  return define("flat_map", options, (instance) => {
    eachRecord(instance, instance.definition.input, prepare(instance));
  });
}

/** @type {(options: Options, body: unknown) => never} */
function mapping(options, body) {
  const convert = checkHook(body, "the body");
  return stateless(
    options,
    ({ out, context }) =>
      (value) =>
        out.emit(convert(value, context)),
  );
}

/** @type {typeof Api.flatMap} */
export const flatMap = (options, body) => {
  checkOptions(options, PORTS);
  const hook = checkHook(body, "the body");
  return stateless(options, () => hook);
};

/** @type {typeof Api.map} */
export const map = (options, body) => {
  checkOptions(options, ["input", "output"]);
  return mapping(options, body);
};

/** @type {typeof Api.key} */
export const key = (options, body) => {
  checkOptions(options, ["input"]);
  return mapping({ ...options, output: text }, body);
};

/** @type {typeof Api.filter} */
export const filter = (options, body) => {
  checkOptions(options, ["input"]);
  const keeps = checkHook(body, "the body");
  return stateless(
    { ...options, output: options.input },
    ({ frames, reply, context }) =>
      (value) => {
        const kept = keeps(value, context);
        if (kept instanceof Promise) refuseResult(kept);
        if (kept) reply.forward(frames);
      },
  );
};

/** @type {typeof Api.reduce} */
export const reduce = (options, body) => {
  checkOptions(options, ["type", "associative", ...VERSIONS]);
  const combine = checkHook(body, "the body");
  const type = codecOf(options.type, "`type`");
  const { read, check } = type;
  return define(
    "reduce",
    { ...options, input: type, output: type, state: type },
    (instance, op) => {
      if (type.valueType === "i64" || type.valueType === "f64")
        return foldNumbers(instance, op === SCAN, combine);
      const { frames, context } = instance;
      /** @type {(total: unknown) => unknown} */
      const step = (total) =>
        total === undefined ? read(frames) : check(combine(total, read(frames), context));
      fold(instance, op === SCAN, step, step);
    },
  );
};

/** @type {typeof Api.aggregate} */
export const aggregate = (options, hooks) => {
  checkOptions(options, [...PORTS, "state", "states", "associative", ...VERSIONS]);
  const { create, add, merge, result } = checkHooks(hooks, ["create", "add", "result"], ["merge"]);
  /** @type {Definition["run"]} */
  const run = (instance, op) => {
    const { frames, context } = instance;
    const { input, state, states } = instance.definition;
    Object.assign(context, { states: instance.states, otherStates: instance.otherStates });
    if (op === RESULT) return eachRecord(instance, state, result);
    const { check } = state;
    fold(
      instance,
      op === SCAN,
      (held) =>
        check(add(held === undefined ? check(create(context)) : held, input.read(frames), context)),
      (held) => {
        if (!merge) throw new TypeError("the aggregate has no `merge`");
        // Only `merge` can bring over the other accumulator's named states.
        if (held === undefined && states.size === 0) return state.read(frames);
        const own = held === undefined ? check(create(context)) : held;
        return check(merge(own, state.read(frames), context));
      },
    );
  };
  return define("aggregate", options, run, merge !== undefined);
};

/** @type {typeof Api.process} */
export const process = (options, hooks) => {
  checkOptions(options, [...PORTS, "state", "states", ...VERSIONS]);
  const { onRecord, onTimer } = checkHooks(hooks, ["onRecord"], ["onTimer"]);
  return define("process", options, (instance) => runProcess(instance, onRecord, onTimer));
};
