/** @import { Files } from "../../types/index.js" */
/** @import { Definition } from "../definition.js" */
/** @import { Send } from "../states/client.js" */
/** @import { Host } from "../wire/reply.js" */
import { mismatch, within } from "../errors.js";
import { openStates } from "../states/handles.js";
import { CONFIG, FILE, MERGE, MIGRATE, OPEN, RECORD, REPLY_LIMIT, RESULT } from "../wire/abi.js";
import { decodeLossy, decodeUtf8, fromBytes } from "../wire/binary.js";
import { END, Frames } from "../wire/frames.js";
import { Reply } from "../wire/reply.js";
import { MERGED, WRITES, encodeRequest } from "../wire/requests.js";
import { collector } from "./collector.js";
import { Context } from "./context.js";
import { migrate } from "./migrate.js";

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
  #op = OPEN;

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
    this.states = openStates(definition.states, this.#send.bind(this));
    this.otherStates = openStates(definition.states, (code, state, body) =>
      this.#send(code, state + MERGED, body),
    );
  }

  /**
   * @param {number} op
   * @param {Uint8Array} input
   */
  call(op, input) {
    this.#op = op;
    this.frames = new Frames(input);
    this.context = new Context(this.frames, this.config, this.outputs);
    if (op === OPEN) this.#open();
    else if (op === MIGRATE) migrate(this);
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
      if (frames.tag === REPLY_LIMIT) reply.limit = frames.number();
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

  /**
   * Makes a request on behalf of the frame in hand.
   * @type {Send}
   */
  #send(code, state, body) {
    const { frames } = this;
    if (state >= MERGED && frames.tag !== MERGE)
      throw new TypeError("only `merge` has `otherStates`");
    if ((state >= MERGED || this.#op === RESULT) && WRITES.includes(code)) {
      const place = state >= MERGED ? "`otherStates`" : "the states in `result`";
      throw new TypeError(`${place} can only be read`);
    }
    return this.reply.host.state(encodeRequest(code, state, frames.index, body));
  }
}
