// A function's outputs.

import { Flag, Tag } from "./abi";
import { Text, reject } from "./reply";
import { check, write } from "./values";

const UNCONNECTED = -1;

/** Takes what a function emits. A record inherits the input's key and timestamp unless it sets them. */
export class Collector<T> {
  /** @internal */
  tag: i32 = Tag.Record;

  emit(value: T): void {
    send<T>(this.tag, 0, 0, 0, value);
  }

  /** Emits a value under a new key. */
  emitKeyed(key: string, value: T): void {
    send<T>(this.tag, Flag.Key, 0, changetype<Text>(key), value);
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
  private newKey: string = "";
  private newTime: i64 = 0;

  /** @internal */
  constructor(private readonly tag: i32) {}

  key(key: string): this {
    this.newKey = key;
    return this.swap(Flag.ClearKey, Flag.Key);
  }

  /** Leaves the record without a key. */
  noKey(): this {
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

  emit(value: T): void {
    send<T>(this.tag, this.flags, this.newTime, changetype<Text>(this.newKey), value);
  }

  private swap(off: Flag, on: Flag): this {
    this.flags = (this.flags & ~off) | on;
    return this;
  }
}

function send<T>(tag: i32, flags: i32, time: i64, key: Text, value: T): void {
  if (tag == UNCONNECTED) {
    reject("the function emitted to an `Output` that it was not given with `.output(...)`");
  } else {
    check<T>(value);
    write<T>(tag, flags, time, key, value);
  }
}
