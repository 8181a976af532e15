import { Flag, Op, Tag } from "./abi";
import { Definition, register } from "./definition";
import { input } from "./input";
import { begin, finish, isRejected, reject, takeRejection } from "./reply";
import { blank, check, read, valueType, write } from "./values";

/** Registers a function that folds a key's values into one. The first value is taken as it is. */
export function reduce<T>(name: string, body: (total: T, next: T) => T): Definition {
  if (isNullable<T>()) ERROR("the value of a reduce cannot be null");
  return register(new Reduce<T>(name, body));
}

class Reduce<T> extends Definition {
  private total: T = blank<T>();
  private started: bool = false;
  // Why the run's state cannot be read, which fails all its records.
  private unreadable: string | null = null;
  // The input that `total` reflects, if the reply does not have it yet; else -1.
  private unsent: i32 = -1;

  constructor(
    name: string,
    private readonly body: (total: T, next: T) => T,
  ) {
    super(name, "reduce", valueType<T>(), valueType<T>());
  }

  answer(op: i32): void {
    while (input.next()) {
      if (input.tag == Tag.State) {
        this.send();
        this.load();
      } else if (input.tag == Tag.Record || input.tag == Tag.Merge) {
        this.step();
        if (op == Op.Scan) this.send();
      }
    }
    this.send();
  }

  private load(): void {
    this.started = !input.has(Flag.Null);
    if (this.started) this.total = read<T>();
    this.unreadable = takeRejection();
  }

  private step(): void {
    begin(input.index);
    const unreadable = this.unreadable;
    if (unreadable !== null) reject(`the key's state cannot be read: ${unreadable}`);
    let next = read<T>();
    if (this.started && !isRejected()) {
      next = this.body(unshared<T>(this.total), next);
      check<T>(next);
    }
    if (isRejected()) {
      this.send();
      begin(input.index);
      finish();
    } else {
      this.total = next;
      this.started = true;
      this.unsent = input.index;
    }
  }

  private send(): void {
    if (this.unsent < 0) return;
    begin(this.unsent);
    write<T>(Tag.State, 0, 0, "", this.total);
    this.unsent = -1;
  }
}

/** Bytes are the one value that a function can change before it fails. */
function unshared<T>(value: T): T {
  if (isReference<T>()) {
    if (idof<T>() == idof<Uint8Array>()) return changetype<T>(changetype<Uint8Array>(value).slice());
  }
  return value;
}
