// A unit test's records as frames, and back.

/** @import { Circumstances, Emitted } from "../../types/testing.js" */
/** @import { Definition } from "../definition.js" */
/** @import { Codec } from "../values/codec.js" */
/** @import { Binary } from "../wire/binary.js" */
/** @import { Frames } from "../wire/frames.js" */
/** @import { Reply } from "../wire/reply.js" */
import { stringifyJson } from "../values/json.js";
import { CLEAR_KEY, CLEAR_TIME, KEY, PREVIOUS_KEY, UNION_INPUT, WINDOW } from "../wire/abi.js";
import { decodeLossy, encodeUtf8 } from "../wire/binary.js";
import { encodeTime, encodeU32, roundedTime } from "../wire/numbers.js";
import { encodeAttribute, encodeHeaders, readHeaders } from "../wire/parts.js";

/**
 * JSON goes in unchecked, so that a test sees what the function makes of one that does not fit.
 * @type {(codec: Codec, value: unknown) => Binary | null}
 */
export function encodeInput(codec, value) {
  if (codec.valueType === "json" && !(value === null && codec.nullable))
    return encodeUtf8(stringifyJson(value));
  return value === null ? null : codec.encode(value);
}

/** @type {(call: Reply, tag: number, value: Binary | null, circumstances: Circumstances) => void} */
export function writeEvent(
  call,
  tag,
  value,
  { key, time, headers = [], window, previousKey, inputIndex },
) {
  let attributes = encodeHeaders(headers);
  if (window) {
    const { start, end, firing } = window;
    attributes += encodeAttribute(WINDOW, encodeTime(start) + encodeTime(end) + encodeU32(firing));
  }
  if (previousKey !== undefined)
    attributes += encodeAttribute(PREVIOUS_KEY, encodeUtf8(previousKey));
  if (inputIndex !== undefined) attributes += encodeAttribute(UNION_INPUT, encodeU32(inputIndex));
  const stamp = time === undefined ? "" : encodeTime(time);
  call.frame(tag, key === undefined ? 0 : KEY, stamp, encodeUtf8(key ?? ""), value, attributes);
}

/** @type {(frames: Frames, definition: Definition) => Emitted<unknown>} */
export function readEmitted(frames, { output, outputs }) {
  const named = frames.tag > 0 ? outputs[frames.tag - 1] : undefined;
  const [key, time, headers] = [frames.key(), frames.time(), readHeaders(frames)];
  return {
    ...(named && { output: named.name }),
    ...(key !== null && { key: decodeLossy(key) }),
    ...(frames.flags & CLEAR_KEY ? { key: null } : {}),
    value: (named?.codec ?? output).read(frames),
    ...(time !== null && { time: roundedTime(time) }),
    ...(frames.flags & CLEAR_TIME ? { time: null } : {}),
    ...(headers.length > 0 && { headers }),
  };
}
