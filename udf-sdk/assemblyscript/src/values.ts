// AssemblyScript types as record values. Every test of `T` is settled by the compiler.

import { Flag } from "./abi";
import { input } from "./input";
import { Json, Scanner } from "./json";
import { Text, endFrame, putBytes, putNumber, putText, reject, startFrame } from "./reply";

/** The value type of `T` in the manifest. */
export function valueType<T>(): string {
  if (isString<T>()) return "text";
  else if (isReference<T>()) {
    if (idof<T>() == idof<Json>()) return "json";
    else if (idof<T>() == idof<Uint8Array>()) return "bytes";
    else ERROR("a record's value must be a string, i64, f64, Uint8Array or Json");
  } else if (sizeof<T>() == 8 && isFloat<T>()) return "f64";
  else if (sizeof<T>() == 8 && isSigned<T>()) return "i64";
  else ERROR("a record's number must be an i64 or an f64");
  return unreachable();
}

/** What stands for a value that could not be read. */
export function blank<T>(): T {
  if (isString<T>()) return changetype<T>("");
  else if (isReference<T>()) {
    if (idof<T>() == idof<Json>()) return changetype<T>(new Json("null"));
    else return changetype<T>(new Uint8Array(0));
  } else return 0 as T;
}

/** A copy of the current frame's value. It rejects the record if that is no `T`. */
export function read<T>(): T {
  if (input.has(Flag.Null)) {
    if (isNullable<T>()) return changetype<T>(0);
    else rejectNull<T>();
  } else if (isString<T>()) {
    return changetype<T>(String.UTF8.decodeUnsafe(input.value, input.valueSize));
  } else if (isReference<T>()) {
    if (idof<T>() == idof<Json>()) {
      const json = new Json(String.UTF8.decodeUnsafe(input.value, input.valueSize));
      check<Json>(json);
      return changetype<T>(json);
    } else {
      const bytes = new Uint8Array(i32(input.valueSize));
      memory.copy(bytes.dataStart, input.value, input.valueSize);
      return changetype<T>(bytes);
    }
  } else if (input.valueSize == 8) {
    return load<T>(input.value);
  } else {
    rejectSize<T>();
  }
  return blank<T>();
}

// Building a message needs stack, which `read` would otherwise clear for every record.
function rejectNull<T>(): void {
  reject(`the value is null, which is no ${valueType<T>()}`);
}

function rejectSize<T>(): void {
  reject(`an ${valueType<T>()} has 8 bytes, but the value has ${input.valueSize}`);
}

/** Rejects the record if the host would not take `value`. */
export function check<T>(value: T): void {
  if (isReference<T>()) {
    if (idof<T>() == idof<Json>() && changetype<usize>(value) != 0) {
      const scanner = new Scanner(changetype<Json>(value).text);
      if (!scanner.isValid()) reject(`the value is not JSON, at character ${scanner.at + 1}`);
    }
  }
}

/** Adds a frame to the reply. It uses `time` and `key` only where `flags` has them. */
export function write<T>(tag: i32, flags: i32, time: i64, key: Text, value: T): void {
  if (isNullable<T>()) {
    if (changetype<usize>(value) == 0) flags |= Flag.Null;
  }
  startFrame(tag, flags, time, key);
  if (!isReference<T>()) putNumber<T>(value);
  else if (flags & Flag.Null) {
    // A null value has no bytes.
  } else if (isString<T>()) putText(changetype<Text>(value));
  else if (idof<T>() == idof<Json>()) putText(changetype<Text>(changetype<Json>(value).text));
  else putBytes(changetype<Uint8Array>(value));
  endFrame();
}
