import { Request } from "../abi";
import { blank } from "../types";
import { encode } from "../values";
import { NamedState, TypedState, request } from "./named";
import { Page } from "./page";

/**
 * A list for each key, stored under a name. What is read from it is a copy. As in an array, a
 * negative position counts from the end, and a range may reach past it.
 */
export class ListState<T> extends TypedState<T> {
  constructor(name: string) {
    super(name, "list");
  }

  get length(): i64 {
    return this.count();
  }

  push(item: T): void {
    this.startRequest(Request.Append);
    encode<T>(request, item);
    this.sendWrite();
  }

  /** The item at `position`, or `fallback` if there is none. */
  at(position: i64, fallback: T): T {
    if (position < 0) position += this.length;
    const items = new ListIterator<T>(this, position, position + 1);
    return position >= 0 && items.next() ? items.value : fallback;
  }

  /** Steps through the items from `start` to just before `end`, and fetches them in pages. */
  values(start: i64 = 0, end: i64 = i64.MAX_VALUE): ListIterator<T> {
    return new ListIterator<T>(this, this.resolve(start), this.resolve(end));
  }

  /** The same items as an array. */
  slice(start: i64 = 0, end: i64 = i64.MAX_VALUE): T[] {
    const array: T[] = [];
    for (const items = this.values(start, end); items.next();) array.push(items.value);
    return array;
  }

  /** Keeps only what `slice` would return. So `trim(-100)` keeps the last 100. */
  trim(start: i64, end: i64 = i64.MAX_VALUE): void {
    start = this.resolve(start);
    end = max(start, this.resolve(end));
    this.startRequest(Request.Trim);
    request.put<i64>(start);
    request.put<i64>(end);
    this.sendWrite();
  }

  /** In an aggregate's `merge`, the other accumulator's list. It can only be read. */
  get merged(): this {
    return this.asMerged<this>();
  }

  /** Says how to convert each item of an older `stateVersion`, whose type was `Old`. */
  migrate<Old>(version: u32, convert: (old: Old) => T): this {
    this.migrations.add<Old, T>(version, convert);
    return this;
  }

  private resolve(position: i64): i64 {
    return position < 0 ? max<i64>(position + this.length, 0) : position;
  }
}

/** `for (const items = list.values(); items.next(); ) use(items.value);` */
export class ListIterator<T> {
  value: T = blank<T>();

  private readonly page: Page;

  /** @internal */
  constructor(
    private readonly list: NamedState,
    private position: i64,
    private readonly end: i64,
  ) {
    this.page = new Page(list);
  }

  /** Moves to the next item, and says whether there is one. */
  next(): bool {
    if (this.position >= this.end) return false;
    if (this.page.needsLoad()) {
      this.list.startRequest(Request.Range);
      request.put<i64>(this.position);
      request.put<u32>(u32(min<i64>(this.page.nextLength, this.end - this.position)));
      if (!this.page.load()) return false;
    }
    this.position++;
    this.value = this.page.take<T>();
    return true;
  }
}
