/** @import { Collector } from "../../types/index.js" */
/** @import { Frames } from "../wire/frames.js" */
import { PREVIOUS_KEY, UNION_INPUT, WINDOW } from "../wire/abi.js";
import { decodeLossy, toBytes } from "../wire/binary.js";
import { exactTime, viewOf } from "../wire/numbers.js";
import { decodeWindow, readHeaders } from "../wire/parts.js";

/** Reads from the frame in hand when asked, so that a record pays only for what it uses. */
export class Context {
  #frames;

  /**
   * @param {Frames} frames
   * @param {unknown} config
   * @param {Record<string, Collector<unknown>>} outputs
   */
  constructor(frames, config, outputs) {
    this.#frames = frames;
    this.config = config;
    this.outputs = outputs;
  }

  get key() {
    return decodeLossy(this.#frames.key() ?? "");
  }

  get keyBytes() {
    const key = this.#frames.key();
    return key === null ? null : toBytes(key);
  }

  get previousKey() {
    return this.#attribute(PREVIOUS_KEY, decodeLossy);
  }

  get time() {
    const time = this.#frames.time();
    return time === null ? null : exactTime(time);
  }

  get window() {
    return this.#attribute(WINDOW, decodeWindow);
  }

  get headers() {
    return readHeaders(this.#frames);
  }

  get inputIndex() {
    return this.#attribute(UNION_INPUT, (body) => viewOf(body).getUint32(0, true)) ?? 0;
  }

  /**
   * @template T
   * @param {number} wanted
   * @param {(body: string) => T} decode
   */
  #attribute(wanted, decode) {
    const found = this.#frames.attributes().find(([tag]) => tag === wanted);
    return found ? decode(found[1]) : null;
  }
}
