import { Request } from "../abi";
import { encode } from "../values";
import { TypedState, request } from "./named";

/** A value for each key, stored under a name. It is read only when it is needed. */
export class ValueState<T> extends TypedState<T> {
  constructor(name: string) {
    super(name, "value");
  }

  /** A copy of the value, or `fallback` if the key has none. */
  get(fallback: T): T {
    this.startRequest(Request.Get);
    return this.fetch(fallback);
  }

  set(value: T): void {
    this.startRequest(Request.Put);
    // The length of its key, which is empty.
    request.put<u32>(0);
    encode<T>(request, value);
    this.sendWrite();
  }

  /** In an aggregate's `merge`, the other accumulator's value. It can only be read. */
  get merged(): this {
    return this.asMerged<this>();
  }

  /** Says how to convert the value of an older `stateVersion`, whose type was `Old`. */
  migrate<Old>(version: u32, convert: (old: Old) => T): this {
    this.migrations.add<Old, T>(version, convert);
    return this;
  }
}
