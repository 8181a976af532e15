// The plain state of a `process` function, which comes with each run and goes back in the reply.

import { Flag, Tag } from "../abi";
import { ByteBuffer } from "../buffer";
import { input } from "../input";
import { Migrations } from "../migrations";
import { isRejected } from "../reject";
import { endFrame, reply, startFrame } from "../reply";
import { stateType } from "../types";
import { decode, encode } from "../values";
import { KeyedState } from "./keyed";

@unmanaged
class Encoded {
  isNull: bool = true;
  readonly bytes: ByteBuffer = new ByteBuffer();
}

// An instance runs one function, which has one plain state.
let saved = new Encoded();
let written = new Encoded();
let isWritten = false;

export abstract class PlainState extends KeyedState {
  /** @internal */
  isConnected: bool = false;

  /** @internal */
  constructor(
    public readonly type: string,
    migrations: Migrations,
  ) {
    super("the key's state", migrations);
  }

  /** Whether the key has no value. */
  get isEmpty(): bool {
    return this.current().isNull;
  }

  /** Removes the value. A key with no state and no timer takes no memory. */
  clear(): void {
    this.startWrite().isNull = true;
  }

  /** @internal Takes the current frame as the state. */
  startRun(): void {
    saved.isNull = input.has(Flag.Null);
    saved.bytes.size = 0;
    saved.bytes.putBytes(input.value, input.valueSize);
  }

  /** @internal Answers with what the event wrote and keeps it, unless the event failed. */
  endEvent(): void {
    if (isWritten && !isRejected()) {
      const state = written;
      written = saved;
      saved = state;
      startFrame(Tag.State, state.isNull ? Flag.Null : 0);
      reply.putBytes(state.bytes.start, state.bytes.size);
      endFrame();
    }
    isWritten = false;
  }

  protected current(): Encoded {
    if (!this.isConnected) this.rejectUnconnected();
    return isWritten ? written : saved;
  }

  protected startWrite(): Encoded {
    if (!this.isConnected) this.rejectUnconnected();
    isWritten = true;
    written.isNull = false;
    written.bytes.size = 0;
    return written;
  }
}

/** One small value for each key of a `process` function. Give it to that function's `state`. */
export class State<T> extends PlainState {
  constructor() {
    super(stateType<T>(), Migrations.of<T>());
  }

  /** A copy of the value, or `fallback` if the key has none. */
  get(fallback: T): T {
    const state = this.current();
    if (state.isNull) return fallback;
    return decode<T>(state.bytes.start, state.bytes.size, this.subject);
  }

  set(value: T): void {
    encode<T>(this.startWrite().bytes, value);
  }

  /** Says how to convert a value of an older `stateVersion`, whose type was `Old`. */
  migrate<Old>(version: u32, convert: (old: Old) => T): this {
    this.migrations.add<Old, T>(version, convert);
    return this;
  }
}
