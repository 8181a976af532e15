// Reads JSON as typed values. transform.js gives each class the two methods that read its fields.

import { Box } from "../box";
import { reject } from "../reject";
import { blank, checkObjectType } from "../types";
import { Char, isDigit, isSpace } from "./char";
import { parseF64 } from "./float";
import { Json, kindOf } from "./json";
import { unquote } from "./strings";
import { checkSyntax, endOfValue } from "./syntax";

const MAX_QUOTED: usize = 40;

/** The fields that have been read of each object that is open, outermost first. */
const filled: string[] = [];

/** The `T` in these bytes of UTF-8. If there is none, it rejects with a text about `subject`. */
export function parseJson<T>(start: usize, size: usize, subject: string): T {
  if (!checkSyntax(start, size, 0, subject)) return blank<T>();
  const reader = new JsonReader(start, start + size);
  const value = reader.read<T>();
  if (!reader.hasFailed) return value;
  const path = reader.path.startsWith(".") ? reader.path.substring(1) : reader.path;
  reject(subject + (path.length > 0 ? ": `" + path + "`: " : ": ") + reader.problem);
  return blank<T>();
}

/** Steps through text whose syntax has been checked. After a problem, each step returns at once. */
class JsonReader {
  hasFailed: bool = false;
  problem: string = "";
  /** Where the problem is. It is put together on the way out. */
  path: string = "";

  /** The start of the last value that `skip` passed. */
  private start: usize = 0;
  private firstFilled: i32 = 0;

  constructor(
    private at: usize,
    private readonly end: usize,
  ) {}

  read<T>(): T {
    const first = this.peek();
    if (isNullable<T>()) {
      if (first != Char.LowerN) return this.read<nonnull<T>>();
      this.skip();
      return changetype<T>(0);
    } else if (isBoolean<T>()) {
      this.skip();
      if (first != Char.LowerT && first != Char.LowerF) this.expected("true or false");
      return (first == Char.LowerT) as T;
    } else if (isInteger<T>()) return this.readInteger<T>();
    else if (isFloat<T>()) return this.readFloat<T>();
    else if (isString<T>()) return changetype<T>(this.readString());
    else if (idof<T>() == idof<Json>()) return changetype<T>(new Json(this.readText()));
    else if (changetype<T>(0) instanceof Box) return instantiate<T>(this.read<valueof<T>>());
    else if (isArray<T>() || changetype<T>(0) instanceof Set) return this.readArray<T>();
    else return this.readObject<T>();
  }

  /** Reads into a field by its address, since it may be `readonly`. */
  readField<T>(name: string, object: usize, offset: usize): bool {
    const value = this.read<T>();
    store<T>(object + offset, value);
    if (isManaged<T>()) __link(object, changetype<usize>(value), false);
    filled.push(name);
    return true;
  }

  requireField(name: string): void {
    if (this.hasFailed || filled.includes(name, this.firstFilled)) return;
    this.fail("missing member `" + name + "`");
  }

  private readArray<T>(): T {
    const items = instantiate<T>();
    if (!this.enter(Char.OpenBracket, "an array")) return items;
    for (let index = 0; this.hasMore(); index++) {
      if (isArray<T>()) items.push(this.read<valueof<T>>());
      else items.add(this.read<indexof<T>>());
      if (this.hasFailed) this.path = `[${index}]${this.path}`;
    }
    return items;
  }

  private readObject<T>(): T {
    checkObjectType<T>();
    const object = instantiate<T>(); // To be read, a class must need no arguments.
    if (!this.enter(Char.OpenBrace, "an object")) return object;
    const firstFilled = filled.length;
    while (this.hasMore()) {
      const name = this.readString();
      this.peek();
      this.at++;
      if (object instanceof Map) object.set(name, this.read<valueof<T>>());
      else if (!object.__readJsonField<JsonReader>(this, name)) this.skip();
      if (this.hasFailed) this.path = `.${name}${this.path}`;
    }
    this.firstFilled = firstFilled;
    if (!(object instanceof Map)) object.__requireJsonFields<JsonReader>(this);
    filled.length = firstFilled;
    return object;
  }

  private readString(): string {
    if (this.skip() == Char.Quote) return unquote(this.start, this.at);
    this.expected("a string");
    return "";
  }

  private readText(): string {
    this.skip();
    return String.UTF8.decodeUnsafe(this.start, this.at - this.start);
  }

  private readInteger<T>(): T {
    const isNegative = this.skip() == Char.Minus;
    const largest = isSigned<T>() ? u64.MAX_VALUE >> (65 - 8 * sizeof<T>()) : u64(-1 as T);
    const limit = !isNegative ? largest : isSigned<T>() ? largest + 1 : 0;
    let magnitude: u64 = 0;
    for (let at = this.start + usize(isNegative); at < this.at; at++) {
      const digit = u64(load<u8>(at)) - Char.Zero;
      if (digit > min<u64>(limit, 9) || magnitude > (limit - digit) / 10) {
        this.expected("an integer of type " + nameof<T>());
        return 0 as T;
      }
      magnitude = magnitude * 10 + digit;
    }
    return (isNegative ? 0 - magnitude : magnitude) as T;
  }

  private readFloat<T>(): T {
    const number = (isNumber(this.skip()) ? parseF64(this.start, this.at) : NaN) as T;
    if (!isFinite<T>(number)) this.expected("a number of type " + nameof<T>());
    return number;
  }

  /** Steps into an array or an object, if one is next. */
  private enter(opening: Char, what: string): bool {
    if (this.peek() == opening) {
      this.at++;
      return true;
    }
    this.skip();
    this.expected(what);
    return false;
  }

  /** Steps to the next item or member, or else out of the array or object. */
  private hasMore(): bool {
    if (this.hasFailed) return false;
    const next = this.peek();
    const isClosing = next == Char.CloseBracket || next == Char.CloseBrace;
    if (isClosing || next == Char.Comma) this.at++;
    return !isClosing;
  }

  /** Passes the next value, and returns its first character. */
  private skip(): i32 {
    const first = this.peek();
    this.start = this.at;
    this.at = endOfValue(this.at, this.end);
    return first;
  }

  private peek(): i32 {
    while (isSpace(load<u8>(this.at))) this.at++;
    return load<u8>(this.at);
  }

  /** Notes that the value which `skip` passed is not what it should be. */
  private expected(what: string): void {
    const first = load<u8>(this.start);
    const size = this.at - this.start;
    let found = "a JSON " + kindOf(first);
    if (first == Char.LowerN || (isNumber(first) && size <= MAX_QUOTED)) {
      found = String.UTF8.decodeUnsafe(this.start, size);
    }
    this.fail(`expected ${what}, found ${found}`);
  }

  private fail(problem: string): void {
    this.hasFailed = true;
    this.problem = problem;
  }
}

function isNumber(first: i32): bool {
  return first == Char.Minus || isDigit(first);
}
