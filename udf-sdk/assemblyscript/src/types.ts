// What generic code asks about a type. The compiler settles each test, and drops the other branch.

import { Box } from "./box";
import { Json } from "./json/json";

/** The value type of `T` in the manifest. */
export function valueType<T>(): string {
  if (isNullable<T>()) return valueType<nonnull<T>>();
  else if (isString<T>()) return "text";
  else if (isBoolean<T>()) return "json";
  else if (isReference<T>()) {
    if (idof<T>() == idof<Uint8Array>()) return "bytes";
    else if (changetype<T>(0) instanceof Box) return valueType<valueof<T>>();
    else return "json";
  } else if (sizeof<T>() == 8 && isFloat<T>()) return "f64";
  else if (sizeof<T>() == 8 && isSigned<T>()) return "i64";
  else ERROR("a number that is a whole value or state must be an i64 or an f64");
  return unreachable();
}

/** The same for a state, which is never null. */
export function stateType<T>(): string {
  if (isNullable<T>()) ERROR("a state, and so the value of a reduce, cannot be null");
  return valueType<T>();
}

/** Gives a compile error unless `T` can be a JSON object. */
export function checkObjectType<T>(): void {
  if (changetype<T>(0) instanceof Map) {
    if (!isString<indexof<T>>()) ERROR("a Map in JSON must have keys of type string");
  } else if (!isManaged<T>() || !isDefined(changetype<T>(0).__writeJsonFields)) {
    ERROR("an object in JSON must be a Map, or of a managed class that this project declares");
  }
}

/** What stands for a value that could not be read. */
export function blank<T>(): T {
  if (!isReference<T>()) return 0 as T;
  else if (isNullable<T>()) return changetype<T>(0);
  else if (isString<T>()) return changetype<T>("");
  else if (idof<T>() == idof<Json>()) return changetype<T>(new Json("null"));
  else if (idof<T>() == idof<Uint8Array>()) return changetype<T>(new Uint8Array(0));
  else if (changetype<T>(0) instanceof Box) return instantiate<T>(blank<valueof<T>>());
  else return instantiate<T>(); // To be read, a class must need no arguments.
}
