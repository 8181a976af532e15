// Plays the host against module.ts, which `check` builds.

import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import process from "node:process";
import { WASI } from "node:wasi";

export const [APPLY, SCAN] = [1, 2];
export const [STATE, ERROR, CONFIG, FILE, REPLY_LIMIT] = [80, 84, 96, 97, 98];

const module = new WebAssembly.Module(readFileSync(process.env.MODULE));

export function i64(number) {
  return Buffer.from(BigInt64Array.of(BigInt(number)).buffer);
}

function encode({ tag = 0, key, value }) {
  const parts = [Buffer.alloc(12), Buffer.from(key ?? ""), Buffer.from(value ?? "")];
  parts[0].set([tag, (key === undefined ? 0 : 1) | (value === null ? 2 : 0)]);
  parts[0].writeUInt32LE(parts[1].length, 4);
  parts[0].writeUInt32LE(parts[2].length, 8);
  return Buffer.concat(parts);
}

function* decode(reply) {
  for (let at = 0; at < reply.length;) {
    const [tag, flags, input] = [reply[at], reply[at + 1], reply.readUInt16LE(at + 2)];
    const time = flags & 4 ? reply.readBigInt64LE(at + 12) : undefined;
    const key = at + (flags & 4 ? 20 : 12);
    const value = key + reply.readUInt32LE(at + 4);
    at = value + reply.readUInt32LE(at + 8);
    const [bytes, text] = [reply.subarray(value, at), reply.toString("utf8", value, at)];
    yield { tag, flags, input, time, key: reply.toString("utf8", key, value), bytes, text };
  }
}

/** One function of a fresh instance. `refusal` is the error that `open` gave, if any. */
export class Guest {
  logs = [];

  constructor(name, setup = []) {
    const wasi = new WASI({ version: "preview1" });
    const wasmill = {
      log: (level, start, size) => this.logs.push(`${level} ${this.#bytes(start, size)}`),
      fail: (start, size) => {
        throw new Error(String(this.#bytes(start, size)));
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
    new Uint8Array(this.exports.memory.buffer).set(input, start);
    return [...decode(this.#span(this.exports.wasmill_call(this.index, op, input.length)))];
  }

  apply(...values) {
    const records = values.map((value) => ({ key: "k", value }));
    return this.call(APPLY, records);
  }

  #span(span) {
    return this.#bytes(Number(span >> 32n), Number(span & 0xffffffffn));
  }

  #bytes(start, size) {
    return Buffer.from(this.exports.memory.buffer.slice(start, start + size));
  }
}
