// A function's outputs.

import { Flag, Tag } from "./abi";
import { Text } from "./buffer";
import { Header, writeHeaders } from "./headers";
import { reject } from "./reject";
import { endFrame, endKey, reply, startFrame } from "./reply";
import { encode, nullFlag, write } from "./values";

const UNCONNECTED = -1;

/** Takes what a function emits. A record inherits the input's key and timestamp unless it sets them. */
export class Collector<T> {
  /** @internal */
  tag: i32 = Tag.Record;

  emit(value: T): void {
    if (this.tag == UNCONNECTED) rejectUnconnected();
    else write<T>(this.tag, value);
  }

  /** Emits a value under a new key. */
  emitKeyed(key: string, value: T): void {
    if (this.tag == UNCONNECTED) return rejectUnconnected();
    startFrame(this.tag, Flag.Key | nullFlag<T>(value));
    reply.putText(changetype<Text>(key));
    endKey();
    encode<T>(reply, value);
    endFrame();
  }

  /** Starts a record that sets more than its key: `out.record().key(user).time(ts).emit(amount)`. */
  record(): RecordBuilder<T> {
    return new RecordBuilder<T>(this.tag);
  }
}

/** A further output, which a step reads as `ID.name`. Give it to its function's `output`. */
export class Output<T> extends Collector<T> {
  constructor(public readonly name: string) {
    super();
    this.tag = UNCONNECTED;
  }
}

/** A record in the making. It goes out when `emit` gives it its value. */
export class RecordBuilder<T> {
  private flags: i32 = 0;
  private newKey: string | null = null;
  private newKeyBytes: Uint8Array | null = null;
  private newTime: i64 = 0;
  private newHeaders: Header[] | null = null;

  /** @internal */
  constructor(private readonly tag: i32) {}

  key(key: string): this {
    this.noKey().newKey = key;
    return this.swap(Flag.ClearKey, Flag.Key);
  }

  /** Sets a key that need not be text. */
  keyBytes(key: Uint8Array): this {
    this.noKey().newKeyBytes = key;
    return this.swap(Flag.ClearKey, Flag.Key);
  }

  /** Leaves the record without a key. */
  noKey(): this {
    this.newKey = null;
    this.newKeyBytes = null;
    return this.swap(Flag.Key, Flag.ClearKey);
  }

  /** Sets the timestamp, in epoch milliseconds. */
  time(time: i64): this {
    this.newTime = time;
    return this.swap(Flag.ClearTime, Flag.Time);
  }

  /** Leaves the record without a timestamp. */
  noTime(): this {
    return this.swap(Flag.Time, Flag.ClearTime);
  }

  /** Adds headers. None are inherited: to keep the input's, pass `context.headers`. */
  headers(headers: Header[]): this {
    const earlier = this.newHeaders;
    this.newHeaders = earlier ? earlier.concat(headers) : headers;
    return this.swap(0, Flag.Attrs);
  }

  emit(value: T): void {
    if (this.tag == UNCONNECTED) return rejectUnconnected();
    startFrame(this.tag, this.flags | nullFlag<T>(value), this.newTime);
    encode<string | null>(reply, this.newKey);
    encode<Uint8Array | null>(reply, this.newKeyBytes);
    endKey();
    encode<T>(reply, value);
    endFrame();
    const headers = this.newHeaders;
    if (headers) writeHeaders(headers);
  }

  private swap(off: Flag, on: Flag): this {
    this.flags = (this.flags & ~off) | on;
    return this;
  }
}

function rejectUnconnected(): void {
  reject("the function emitted to an `Output` that it was not given with `.output(...)`");
}
