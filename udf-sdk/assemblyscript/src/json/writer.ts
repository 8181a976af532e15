// Writes typed values as JSON. transform.js gives each class the method that writes its fields.

import { Box } from "../box";
import { ByteBuffer, Text } from "../buffer";
import { isRejected, reject } from "../reject";
import { checkObjectType } from "../types";
import { Char } from "./char";
import { Json } from "./json";
import { putQuoted } from "./strings";
import { MAX_DEPTH, checkSyntax, rejectDepth } from "./syntax";

/** Appends the JSON of a value in UTF-8. If it has none, this rejects and leaves any bytes. */
export function writeJson<T>(out: ByteBuffer, value: T): void {
  new JsonWriter(out).write<T>(value);
}

class JsonWriter {
  private depth: i32 = 0;
  /** Whether the open array or object has nothing in it yet. */
  private isEmpty: bool = true;
  /** The last member's name, for an error. */
  private member: string | null = null;

  constructor(private readonly out: ByteBuffer) {}

  write<T>(value: T): void {
    if (isNullable<T>()) {
      if (changetype<usize>(value) == 0) this.putText("null");
      else this.write<nonnull<T>>(changetype<nonnull<T>>(value));
    } else if (isFloat<T>()) this.writeFloat<T>(value);
    else if (!isReference<T>()) this.putText(value.toString());
    else if (isString<T>()) putQuoted(this.out, changetype<string>(value));
    else if (idof<T>() == idof<Json>()) this.writeText(value.text);
    else if (value instanceof Box) this.write<valueof<T>>(value.value);
    else if (isArray<T>()) this.writeArray<valueof<T>>(value);
    else if (value instanceof Set) this.writeArray<indexof<T>>(value.values());
    else this.writeObject<T>(value);
  }

  writeMember<T>(name: string, value: T): void {
    this.separate();
    this.member = name;
    putQuoted(this.out, name);
    this.put(Char.Colon);
    this.write<T>(value);
  }

  private writeObject<T>(object: T): void {
    checkObjectType<T>();
    if (!this.open(Char.OpenBrace)) return;
    if (object instanceof Map) {
      const names: string[] = object.keys();
      const values = object.values();
      for (let i = 0; i < names.length; i++) this.writeMember<valueof<T>>(names[i], values[i]);
    } else {
      object.__writeJsonFields<JsonWriter>(this);
    }
    this.close(Char.CloseBrace);
  }

  private writeArray<T>(items: T[]): void {
    if (!this.open(Char.OpenBracket)) return;
    const member = this.member;
    for (let i = 0; i < items.length; i++) {
      this.member = member;
      this.separate();
      this.write<T>(items[i]);
    }
    this.close(Char.CloseBracket);
  }

  private writeFloat<T>(number: T): void {
    if (!isFinite<T>(number)) reject(`${this.subject()} is ${number}, which JSON cannot hold`);
    // `toString` drops the sign of a zero.
    this.putText(number == 0 && 1 / number < 0 ? "-0.0" : number.toString());
  }

  private writeText(json: string): void {
    const offset = this.out.size;
    this.putText(json);
    checkSyntax(this.out.start + offset, this.out.size - offset, this.depth, this.subject());
  }

  /** Says whether to go on, so that an object which contains itself ends. */
  private open(opening: Char): bool {
    if (this.depth == MAX_DEPTH) rejectDepth("the value");
    if (isRejected()) return false;
    this.put(opening);
    this.depth++;
    this.isEmpty = true;
    return true;
  }

  private close(closing: Char): void {
    this.put(closing);
    this.depth--;
    this.isEmpty = false;
  }

  private separate(): void {
    if (!this.isEmpty) this.put(Char.Comma);
    this.isEmpty = false;
  }

  private subject(): string {
    const member = this.member;
    return member === null ? "the value" : "a value in `" + member + "`";
  }

  private put(char: Char): void {
    this.out.put<u8>(u8(char));
  }

  private putText(text: string): void {
    this.out.putText(changetype<Text>(text));
  }
}
