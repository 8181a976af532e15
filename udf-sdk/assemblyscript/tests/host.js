// Plays the host against the functions in module/, which `check` builds.

import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import process from "node:process";
import { WASI } from "node:wasi";

import { i64, sized, u32 } from "./bytes.js";
import { NamedStates } from "./named-states.js";

export const [APPLY, SCAN, RESULT, MIGRATE] = [1, 2, 3, 4];
export const [WATERMARK, CLOCK] = [64, 67];
export const [STATE, MERGE, TIMER, CANCEL, ERROR, DEFER] = [80, 81, 82, 83, 84, 85];
export const [CONFIG, FILE, REPLY_LIMIT, STATE_VERSION] = [96, 97, 98, 99];

const module = new WebAssembly.Module(readFileSync(process.env.MODULE));

/** A frame. Its `attrs` are pairs of a tag and a body. */
function encode({ tag = 0, key, value, time, attrs }) {
  const flags = [key !== undefined, value === null, time !== undefined, attrs !== undefined];
  const [keyBytes, valueBytes] = [Buffer.from(key ?? ""), Buffer.from(value ?? "")];
  const attribute = ([tag, body]) => Buffer.concat([Buffer.of(tag), sized(body)]);
  return Buffer.concat([
    Buffer.of(
      tag,
      flags.reduce((bits, isSet, bit) => bits | (isSet << bit), 0),
      0,
      0,
    ),
    u32(keyBytes.length),
    u32(valueBytes.length),
    time === undefined ? Buffer.of() : i64(time),
    keyBytes,
    valueBytes,
    attrs ? sized(Buffer.concat(attrs.map(attribute))) : Buffer.of(),
  ]);
}

function* decode(reply) {
  for (let at = 0; at < reply.length;) {
    const [tag, flags, input] = [reply[at], reply[at + 1], reply.readUInt16LE(at + 2)];
    const time = flags & 4 ? reply.readBigInt64LE(at + 12) : undefined;
    const key = at + (flags & 4 ? 20 : 12);
    const value = key + reply.readUInt32LE(at + 4);
    at = value + reply.readUInt32LE(at + 8);
    const [bytes, text] = [reply.subarray(value, at), reply.toString("utf8", value, at)];
    const attrs = flags & 8 ? reply.subarray(at + 4, (at += 4 + reply.readUInt32LE(at))) : null;
    yield {
      tag,
      flags,
      input,
      time,
      key: reply.toString("latin1", key, value),
      bytes,
      text,
      attrs,
    };
  }
}

export const brief = (frames) => frames.map(({ tag, input, text }) => [tag, input, text]);

/** One function of a fresh instance. `refusal` is the error that `open` gave, if any. */
export class Guest {
  logs = [];
  states = new NamedStates();
  #answer;

  constructor(name, setup = []) {
    const wasi = new WASI({ version: "preview1" });
    const wasmill = {
      log: (level, start, size) => this.logs.push(`${level} ${this.#bytes(start, size)}`),
      fail: (start, size) => {
        throw new Error(String(this.#bytes(start, size)));
      },
      state: (start, size, out, room) => {
        if (size > 0) this.#answer = this.states.answer(this.#bytes(start, size));
        if (this.#answer.length <= room) this.#memory.set(this.#answer, out);
        return this.#answer.length;
      },
    };
    const instance = new WebAssembly.Instance(module, { wasmill, ...wasi.getImportObject() });
    wasi.initialize(instance);
    this.exports = instance.exports;
    const { functions } = JSON.parse(this.#span(this.exports.wasmill_manifest()));
    this.index = functions.findIndex((entry) => entry.name === name);
    this.entry = functions[this.index];
    this.refusal = this.call(0, [{ tag: REPLY_LIMIT, value: i64(1 << 20) }, ...setup])[0]?.text;
  }

  call(op, frames) {
    const input = Buffer.concat(frames.map(encode));
    const start = this.exports.wasmill_buffer(input.length);
    this.#memory.set(input, start);
    return [...decode(this.#span(this.exports.wasmill_call(this.index, op, input.length)))];
  }

  apply(...values) {
    const records = values.map((value) => ({ key: "k", value }));
    return this.call(APPLY, records);
  }

  /** The text of each answer to one run of a `process` function, with no state at its start. */
  run(...values) {
    const frames = [{ tag: STATE, key: "k", value: null }, ...values.map((value) => ({ value }))];
    return this.call(APPLY, frames).map((frame) => frame.text);
  }

  get #memory() {
    return new Uint8Array(this.exports.memory.buffer);
  }

  #span(span) {
    return this.#bytes(Number(span >> 32n), Number(span & 0xffffffffn));
  }

  #bytes(start, size) {
    return Buffer.from(this.exports.memory.buffer.slice(start, start + size));
  }
}
