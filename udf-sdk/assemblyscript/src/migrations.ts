// Rewrites the states that another version of a function wrote.

import { Tag } from "./abi";
import { isUtf8 } from "./buffer";
import { input } from "./input";
import { isRejected, reject } from "./reject";
import { endFrame, reply, startFrame } from "./reply";
import { valueType } from "./types";
import { read, write } from "./values";

/** Answers the current frame, which holds an old state, with the new one. */
abstract class Migration {
  abstract run(): void;
}

class Conversion<Old, New> extends Migration {
  constructor(private readonly convert: (old: Old) => New) {
    super();
  }

  run(): void {
    const old = readOld<Old>("the old state");
    if (!isRejected()) write<New>(Tag.State, this.convert(old));
  }
}

/** Keeps a state. One that is no `T` refuses the migration, rather than fail its key's records. */
class Copy<T> extends Migration {
  run(): void {
    readOld<T>("the state that has no `migrate` function");
    startFrame(Tag.State);
    reply.putBytes(input.value, input.valueSize);
    endFrame();
  }
}

/** The host cannot vouch for the type of an old state, as it does for a record's. */
function readOld<T>(subject: string): T {
  const isText = valueType<T>() == "text" || valueType<T>() == "json";
  if (isText && !isUtf8(input.value, input.valueSize)) reject(subject + " is not UTF-8");
  return read<T>(subject);
}

/** The migrations of one state, by the version that they read. */
export class Migrations {
  private readonly conversions: Map<u32, Migration> = new Map<u32, Migration>();

  private constructor(private readonly copy: Migration) {}

  /** None yet, for a state of type `T`. */
  static of<T>(): Migrations {
    return new Migrations(new Copy<T>());
  }

  get versions(): u32[] {
    return this.conversions.keys();
  }

  add<Old, New>(version: u32, convert: (old: Old) => New): void {
    this.conversions.set(version, new Conversion<Old, New>(convert));
  }

  run(version: u32): void {
    (this.conversions.has(version) ? this.conversions.get(version) : this.copy).run();
  }
}
