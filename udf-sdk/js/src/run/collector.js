/** @import { Collector } from "../../types/index.js" */
/** @import { Codec } from "../values/codec.js" */
/** @import { Reply } from "../wire/reply.js" */
import { mismatch, refuseUnknown } from "../errors.js";
import { CLEAR_KEY, CLEAR_TIME, KEY } from "../wire/abi.js";
import { encodeUtf8 } from "../wire/binary.js";
import { encodeTime } from "../wire/numbers.js";
import { encodeHeaders, encodeName } from "../wire/parts.js";

const OPTIONS = ["key", "time", "headers"];

/**
 * The output with this tag.
 * @type {(reply: Reply, tag: number, codec: Codec) => Collector<unknown>}
 */
export function collector(reply, tag, { encode }) {
  return {
    emit(value, options) {
      if (options === undefined) return reply.short(tag, 0, "", encode(value));
      if (typeof options !== "object" || options === null) {
        throw mismatch("options such as `{ key }` after the value", options);
      }
      const { key, time, headers } = options;
      const given = +(key !== undefined) + +(time !== undefined) + +(headers !== undefined);
      if (Object.keys(options).length !== given) refuseUnknown("option", options, OPTIONS);
      const keyFlag = key === undefined ? 0 : key === null ? CLEAR_KEY : KEY;
      reply.frame(
        tag,
        keyFlag | (time === null ? CLEAR_TIME : 0),
        time === undefined || time === null ? "" : encodeTime(time),
        keyFlag === KEY ? encodeName(key, "the key") : "",
        encode(value),
        headers === undefined ? "" : encodeHeaders(headers),
      );
    },
    emitKeyed(key, value) {
      const encoded = typeof key === "string" ? encodeUtf8(key) : encodeName(key, "the key");
      reply.short(tag, KEY, encoded, encode(value));
    },
  };
}
