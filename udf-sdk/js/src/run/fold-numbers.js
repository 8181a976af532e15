// A `reduce` of i64 or f64, such as a sum. Its steps are so short that the general fold would take
// most of the time. This one reads frames in place, and writes its answers straight to bytes.

/** @import { Hook } from "../checks.js" */
/** @import { Instance } from "./instance.js" */
import { ATTRS, HEAD_SIZE, MERGE, NULL, RECORD, STATE, TIME } from "../wire/abi.js";

const ANSWER_SIZE = HEAD_SIZE + 8;
const { asIntN } = BigInt;

/** @type {(instance: Instance, scan: boolean, combine: Hook) => void} */
export function foldNumbers({ frames, reply, context, definition }, scan, combine) {
  const { bytes, view, size } = frames;
  const { valueType, read, check } = definition.state;
  const integers = valueType === "i64";
  // An answered input has a number in it, so it is no smaller than its answer.
  const answers = new Uint8Array(size);
  const out = new DataView(answers.buffer);
  let written = 0;
  let flushed = 0;
  /** @type {unknown} A number cannot be changed in place, so a failed step has nothing to undo. */
  let total;
  /** The input that `total` reflects, if the reply does not have it yet. */
  let unsent = -1;
  let unreadable = false;

  const send = () => {
    out.setInt32(written, STATE | (unsent << 16), true);
    answers[written + 8] = 8;
    if (integers) out.setBigInt64(written + HEAD_SIZE, /** @type {bigint} */ (total), true);
    else out.setFloat64(written + HEAD_SIZE, /** @type {number} */ (total), true);
    written += ANSWER_SIZE;
    unsent = -1;
  };

  for (let at = 0, end = 0, index = 0; at < size; at = end, index++) {
    const tag = bytes[at];
    const flags = bytes[at + 1];
    const valueAt = at + (flags & TIME ? HEAD_SIZE + 8 : HEAD_SIZE) + view.getUint32(at + 4, true);
    const length = view.getUint32(at + 8, true);
    end = valueAt + length;
    if (flags & ATTRS) end += 4 + view.getUint32(end, true);
    const value =
      length !== 8
        ? undefined
        : integers
          ? view.getBigInt64(valueAt, true)
          : view.getFloat64(valueAt, true);

    if (tag === STATE) {
      if (unsent >= 0) send();
      frames.runAt = at;
      total = value;
      unreadable = value === undefined && !(flags & NULL);
    } else if (tag === RECORD || tag === MERGE) {
      try {
        if (unreadable) throw new TypeError("the key's state does not have the function's type");
        // The type has the words for a value that is not a number.
        if (value === undefined) read(frames.moveTo(at, index));
        if (total === undefined) {
          total = value;
        } else {
          frames.at = at;
          const next = combine(total, value, context);
          total =
            integers && typeof next === "bigint" && asIntN(64, next) === next ? next : check(next);
        }
        unsent = index;
        if (scan) send();
      } catch (error) {
        if (unsent >= 0) send();
        reply.append(answers.subarray(flushed, written));
        flushed = written;
        reply.begin(index);
        reply.error(error);
      }
    }
  }
  if (unsent >= 0) send();
  reply.append(answers.subarray(flushed, written));
}
