// Named states, which the host keeps. Each use of one is a request.

import { Request } from "../abi";
import { ByteBuffer } from "../buffer";
import { StateInfo } from "../manifest";
import { Migrations } from "../migrations";
import { isRejected } from "../reject";
import { CURSOR } from "../reply";
import { stateType } from "../types";
import { decode } from "../values";
import { state as askHost } from "../wasmill";
import { KeyedState } from "./keyed";

const UNCONNECTED = -1;
// Added to a state's index, it means that of the accumulator which is being merged in.
const MERGED = 128;

export const request = new ByteBuffer();
export const answer = new ByteBuffer();

export abstract class NamedState extends KeyedState {
  /** @internal Its place among the function's states. */
  index: i32 = UNCONNECTED;
  /** @internal Counts the writes, so that an iterator knows when its page is out of date. */
  writes: u32 = 0;

  /** @internal */
  constructor(
    public readonly info: StateInfo,
    migrations: Migrations,
  ) {
    super("state `" + info.name + "`", migrations);
  }

  get isEmpty(): bool {
    return this.count() == 0;
  }

  clear(): void {
    this.startRequest(Request.Clear);
    this.sendWrite();
  }

  /** @internal Its body goes into `request` next. */
  startRequest(code: Request): void {
    if (this.index == UNCONNECTED) this.rejectUnconnected();
    request.size = 0;
    request.put<u32>(code | ((this.index & 0xff) << 8) | (load<u32>(CURSOR) << 16));
  }

  /**
   * @internal Puts the host's answer into `answer`, and says whether it has any bytes. A record that
   * has failed asks nothing more, since its request may hold half a value.
   */
  send(): bool {
    answer.size = 0;
    if (isRejected()) return false;
    const size = askHost(request.start, request.size, answer.start, answer.capacity);
    if (size > answer.capacity) askHost(request.start, 0, answer.reserve(size), size);
    answer.size = size;
    return size > 0;
  }

  protected sendWrite(): bool {
    this.writes++;
    return this.send();
  }

  protected count(): i64 {
    this.startRequest(Request.Count);
    return this.send() ? load<i64>(answer.start) : 0;
  }
}

/** A named state that holds values of type `T`. */
export abstract class TypedState<T> extends NamedState {
  /** @internal */
  constructor(name: string, kind: string, keyType: string | null = null) {
    super(new StateInfo(name, kind, keyType, stateType<T>()), Migrations.of<T>());
  }

  /** Makes a `Self` that stands for this state of the accumulator which is being merged in. */
  protected asMerged<Self>(): Self {
    const other = instantiate<Self>(this.info.name);
    if (this.index != UNCONNECTED) other.index = this.index | MERGED;
    return other;
  }

  /** Sends a `GET`. */
  protected fetch(fallback: T): T {
    return this.send() ? decode<T>(answer.start + 1, answer.size - 1, this.subject) : fallback;
  }
}
