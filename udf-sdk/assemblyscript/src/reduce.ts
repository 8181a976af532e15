import { Flag, Op, Tag } from "./abi";
import { Definition, register } from "./definition";
import { input } from "./input";
import { begin, finish, isRejected, reject, takeRejection } from "./reply";
import { blank, check, read, valueType, write } from "./values";

const NONE = -1;

/** Registers a function that folds a key's values into one. The first value is taken as it is. */
export function reduce<T>(name: string, body: (total: T, next: T) => T): Definition {
  if (isNullable<T>()) ERROR("the value of a reduce cannot be null");
  return register(new Reduce<T>(name, body));
}

class Reduce<T> extends Definition {
  constructor(
    name: string,
    private readonly body: (total: T, next: T) => T,
  ) {
    super(name, "reduce", valueType<T>(), valueType<T>());
  }

  answer(op: i32): void {
    const body = this.body;
    let total = blank<T>();
    let started = false;
    // Why the run's state cannot be read, which fails all its records.
    let unreadable: string | null = null;
    // The input that `total` reflects, if the reply does not have it yet.
    let unsent = NONE;

    while (input.next()) {
      if (input.tag == Tag.State) {
        unsent = send<T>(unsent, total);
        started = !input.has(Flag.Null);
        if (started) total = read<T>();
        unreadable = takeRejection();
      } else if (input.tag == Tag.Record || input.tag == Tag.Merge) {
        begin(input.index);
        if (unreadable) reject("the key's state cannot be read: " + unreadable);
        let next = read<T>();
        if (started && !isRejected()) {
          next = body(unshared<T>(total), next);
          check<T>(next);
        }
        if (isRejected()) {
          unsent = send<T>(unsent, total);
          begin(input.index);
          finish();
        } else {
          total = next;
          started = true;
          unsent = op == Op.Scan ? send<T>(input.index, total) : input.index;
        }
      }
    }
    send<T>(unsent, total);
  }
}

/** Answers input `index`, if there is one, with the state. Returns what is then unsent. */
function send<T>(index: i32, total: T): i32 {
  if (index != NONE) {
    begin(index);
    write<T>(Tag.State, 0, 0, 0, total);
  }
  return NONE;
}

/** Bytes are the one value that a function can change before it fails. */
function unshared<T>(value: T): T {
  if (isReference<T>()) {
    if (idof<T>() == idof<Uint8Array>())
      return changetype<T>(changetype<Uint8Array>(value).slice());
  }
  return value;
}
