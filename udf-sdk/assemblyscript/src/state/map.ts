import { Request } from "../abi";
import { blank, stateType } from "../types";
import { encode } from "../values";
import { NamedState, TypedState, request } from "./named";
import { Page } from "./page";

/** Where a `SCAN` begins. */
const enum From {
  Start = 0,
  Key = 1,
  AfterKey = 2,
}

/**
 * A map for each key, stored under a name. Its keys are of type `string`, `Uint8Array` or `i64`.
 * What is read from it is a copy.
 */
export class MapState<K, V> extends TypedState<V> {
  constructor(name: string) {
    super(name, "map", stateType<K>());
  }

  get size(): i64 {
    return this.count();
  }

  has(key: K): bool {
    this.startWithKey(Request.Get, key);
    return this.send();
  }

  /** The value of `key`, or `fallback` if there is none. */
  get(key: K, fallback: V): V {
    this.startWithKey(Request.Get, key);
    return this.fetch(fallback);
  }

  set(key: K, value: V): void {
    this.startRequest(Request.Put);
    const sizedKey = request.startSized();
    encode<K>(request, key);
    request.endSized(sizedKey);
    encode<V>(request, value);
    this.sendWrite();
  }

  /** Removes an entry, and says whether it was there. */
  delete(key: K): bool {
    this.startWithKey(Request.Remove, key);
    return this.sendWrite();
  }

  /** Steps through the entries in key order, and fetches them in pages. */
  entries(): MapIterator<K, V> {
    return new MapIterator<K, V>(this, From.Start, blank<K>());
  }

  /** The same for the entries whose keys are not below `first`. */
  entriesFrom(first: K): MapIterator<K, V> {
    return new MapIterator<K, V>(this, From.Key, first);
  }

  /** In an aggregate's `merge`, the other accumulator's map. It can only be read. */
  get merged(): this {
    return this.asMerged<this>();
  }

  /** Says how to convert each entry's value of an older `stateVersion`, whose type was `Old`. */
  migrate<Old>(version: u32, convert: (old: Old) => V): this {
    this.migrations.add<Old, V>(version, convert);
    return this;
  }

  private startWithKey(code: Request, key: K): void {
    this.startRequest(code);
    encode<K>(request, key);
  }
}

/** `for (const entries = map.entries(); entries.next(); ) use(entries.key, entries.value);` */
export class MapIterator<K, V> {
  value: V = blank<V>();

  private readonly page: Page;

  /** @internal */
  constructor(
    private readonly map: NamedState,
    private from: From,
    public key: K,
  ) {
    this.page = new Page(map);
  }

  /** Moves to the next entry, and says whether there is one. */
  next(): bool {
    if (this.page.needsLoad()) {
      this.map.startRequest(Request.Scan);
      request.put<u32>(this.page.nextLength);
      request.put<u8>(u8(this.from));
      if (this.from != From.Start) encode<K>(request, this.key);
      if (!this.page.load()) return false;
    }
    this.from = From.AfterKey;
    this.key = this.page.take<K>();
    this.value = this.page.take<V>();
    return true;
  }
}
