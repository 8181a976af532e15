// AssemblyScript types as record values and states.

import { Flag } from "./abi";
import { Box } from "./box";
import { ByteBuffer, Text, copyBytes } from "./buffer";
import { input } from "./input";
import { parseJson } from "./json/reader";
import { Json } from "./json/json";
import { writeJson } from "./json/writer";
import { reject } from "./reject";
import { endFrame, reply, startFrame } from "./reply";
import { blank, valueType } from "./types";

/** A copy of the value in these bytes. If that is no `T`, it rejects with a text about `subject`. */
export function decode<T>(start: usize, size: usize, subject: string): T {
  if (isString<T>()) return changetype<T>(String.UTF8.decodeUnsafe(start, size));
  else if (isBoolean<T>()) return parseJson<T>(start, size, subject);
  else if (!isReference<T>()) {
    if (size == 8) return load<T>(start);
    rejectSize<T>(size, subject);
    return 0 as T;
  } else if (idof<T>() == idof<Uint8Array>()) return changetype<T>(copyBytes(start, size));
  else if (idof<T>() == idof<Json>()) return changetype<T>(parseJson<Json>(start, size, subject));
  else if (changetype<nonnull<T>>(0) instanceof Box) {
    return instantiate<nonnull<T>>(decode<valueof<nonnull<T>>>(start, size, subject));
  } else return parseJson<T>(start, size, subject);
}

/** Appends a value's bytes, which for null are none. It rejects what the host would not take. */
export function encode<T>(out: ByteBuffer, value: T): void {
  if (isNullable<T>()) {
    if (!isNull<T>(value)) encode<nonnull<T>>(out, changetype<nonnull<T>>(value));
  } else if (isString<T>()) out.putText(changetype<Text>(value));
  else if (isBoolean<T>()) writeJson<T>(out, value);
  else if (!isReference<T>()) out.put<T>(value);
  else if (idof<T>() == idof<Uint8Array>()) out.putBytes(value.dataStart, value.length);
  else if (value instanceof Box) encode<valueof<T>>(out, value.value);
  else writeJson<T>(out, value);
}

/** The current frame's value. */
export function read<T>(subject: string = "the value"): T {
  if (!input.has(Flag.Null)) return decode<T>(input.value, input.valueSize, subject);
  if (!isNullable<T>()) rejectNull<T>(subject);
  return blank<T>();
}

/** Adds a frame to the reply that has only a value. */
export function write<T>(tag: i32, value: T): void {
  startFrame(tag, nullFlag<T>(value));
  encode<T>(reply, value);
  endFrame();
}

export function nullFlag<T>(value: T): i32 {
  return isNull<T>(value) ? Flag.Null : 0;
}

function isNull<T>(value: T): bool {
  if (isNullable<T>()) return changetype<usize>(value) == 0;
  else return false;
}

// Building a message needs stack, which the callers would otherwise clear for every record.
function rejectNull<T>(subject: string): void {
  reject(`${subject} is null, which is no ${valueType<T>()}`);
}

function rejectSize<T>(size: usize, subject: string): void {
  reject(`an ${valueType<T>()} has 8 bytes, but ${subject} has ${size}`);
}
