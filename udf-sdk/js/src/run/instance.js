/** @import { Files } from "../../types/index.js" */
/** @import { Definition } from "../definition.js" */
/** @import { Host } from "../wire/reply.js" */
import { mismatch, within } from "../errors.js";
import { codecOf } from "../values/codec.js";
import {
  CONFIG,
  FILE,
  MIGRATE,
  OPEN,
  RECORD,
  REPLY_LIMIT,
  STATE,
  STATE_VERSION,
} from "../wire/abi.js";
import { decodeLossy, decodeUtf8, fromBytes } from "../wire/binary.js";
import { END, Frames } from "../wire/frames.js";
import { Reply } from "../wire/reply.js";
import { collector } from "./collector.js";
import { Context } from "./context.js";

/** @type {(contents: Map<string, Uint8Array>) => Files} */
function filesOf(contents) {
  /** @type {Files["bytes"]} */
  const bytes = (name) => {
    const found = contents.get(name);
    if (!found) throw new Error(`the module has no file \`${name}\`; add it to \`files\``);
    return found;
  };
  return {
    bytes,
    text(name) {
      const binary = fromBytes(bytes(name));
      try {
        return decodeUtf8(binary.startsWith("\xef\xbb\xbf") ? binary.slice(3) : binary);
      } catch (error) {
        throw within(`file \`${name}\``, error);
      }
    },
  };
}

/** One function of one step, which answers the host's calls. */
export class Instance {
  /** @type {unknown} */
  config = undefined;
  /** The call in hand. */
  frames = new Frames(new Uint8Array());
  context = new Context(this.frames, undefined, {});

  /**
   * @param {Definition} definition
   * @param {Host} host
   */
  constructor(definition, host) {
    this.definition = definition;
    this.reply = new Reply(host);
    this.out = collector(this.reply, RECORD, definition.output);
    this.outputs = Object.fromEntries(
      definition.outputs.map(({ name, codec }, index) => [
        name,
        collector(this.reply, index + 1, codec),
      ]),
    );
  }

  /**
   * @param {number} op
   * @param {Uint8Array} input
   */
  call(op, input) {
    this.frames = new Frames(input);
    this.context = new Context(this.frames, this.config, this.outputs);
    if (op === OPEN) this.#open();
    else if (op === MIGRATE) this.#migrate();
    else this.definition.run(this, op);
    // Let go of the batch before the reply is copied.
    this.frames.binary = undefined;
    return this.reply.finish();
  }

  #open() {
    const { frames, reply, definition } = this;
    const files = new Map();
    let table = "{}";
    while (frames.next() !== END) {
      if (frames.tag === CONFIG) table = fromBytes(frames.valueBytes());
      if (frames.tag === FILE) files.set(decodeLossy(frames.key() ?? ""), frames.valueBytes());
      if (frames.tag === REPLY_LIMIT) reply.limit = this.#number();
    }
    try {
      const config = this.#readConfig(table);
      this.config = definition.open ? definition.open(config, filesOf(files)) : config;
      if (this.config instanceof Promise) throw mismatch("`open` to return a value", this.config);
    } catch (error) {
      reply.error(error);
    }
  }

  /** @param {string} table */
  #readConfig(table) {
    try {
      return this.definition.config ? this.definition.config.decode(table) : {};
    } catch (error) {
      throw within("config", error);
    }
  }

  #migrate() {
    const { frames, reply, definition } = this;
    const old = {
      read: (/** @type {unknown} */ type) => codecOf(type, "the old state's").read(frames),
    };
    let version = 0;
    while (frames.next() !== END) {
      if (frames.tag === STATE_VERSION) version = this.#number();
      if (frames.tag !== STATE) continue;
      reply.begin(frames.index);
      try {
        const upgrade = definition.migrations.get(version);
        if (!upgrade) throw new Error(`\`migrate\` has no entry for state version ${version}`);
        reply.short(STATE, 0, "", definition.state.encode(upgrade(old)));
      } catch (error) {
        reply.error(error);
      }
    }
  }

  #number() {
    return Number(this.frames.view.getBigInt64(this.frames.valueAt, true));
  }
}
