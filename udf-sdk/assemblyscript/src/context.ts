import { Flag } from "./abi";
import { input } from "./input";

class Context {
  /** The key, which is empty if there is none. */
  get key(): string {
    return input.keyText();
  }

  get hasKey(): bool {
    return input.has(Flag.Key);
  }

  /** The timestamp in epoch milliseconds, which is 0 if there is none. */
  get time(): i64 {
    return input.time();
  }

  get hasTime(): bool {
    return input.has(Flag.Time);
  }
}

/** What is known of the record that a `flatMap` or `map` has in hand, beside its value. */
export const context = new Context();
