import { Flag, HEADER_SIZE, Op, Tag } from "./abi";
import { Output } from "./collector";
import { Config } from "./config";
import { input } from "./input";
import { FunctionInfo } from "./manifest";
import { Migrations } from "./migrations";
import { isRejected } from "./reject";
import { begin, deferCall, finish, reply } from "./reply";
import { NamedState } from "./state/named";
import { Stateful } from "./stateful";
import { blank } from "./types";
import { decode, write } from "./values";

const SUBJECT = "the key's state";

/** What a `reduce` and an `aggregate` share: they fold a key's records into an accumulator. */
export abstract class Fold<Acc> extends Stateful {
  /** @internal */
  constructor(info: FunctionInfo) {
    super(info, Migrations.of<Acc>());
  }

  /** Says that neither the grouping nor the order of records changes the result. */
  associative(): this {
    this.info.associative = true;
    return this;
  }

  /** Says how to convert an accumulator of an older `stateVersion`, whose type was `Old`. */
  migrate<Old>(version: u32, convert: (old: Old) => Acc): this {
    this.migrations.add<Old, Acc>(version, convert);
    return this;
  }

  /** Gives an aggregate a named state, which the host keeps for each key and window. */
  state(state: NamedState): this {
    this.namedStates.push(state);
    return this;
  }

  open(hook: (config: Config) => void): this {
    return super.open(hook) as this;
  }

  output<T>(output: Output<T>): this {
    return super.output<T>(output) as this;
  }

  stateVersion(version: u32, alsoReads: u32[] = []): this {
    return super.stateVersion(version, alsoReads) as this;
  }

  /** The accumulator of the current frame alone. */
  protected abstract first(): Acc;

  /** Folds the current frame into `accumulator`, which it may spoil if it rejects. */
  protected abstract next(accumulator: Acc): Acc;

  protected apply(op: i32): void {
    if (op == Op.Scan) this.scan();
    else if (!this.foldRuns()) deferCall();
  }

  /** Answers the last input of each run. It gives up at the first that fails. */
  private foldRuns(): bool {
    let hasFrame = input.next();
    while (hasFrame) {
      if (input.tag != Tag.State) {
        hasFrame = input.next();
        continue;
      }
      input.startRun();
      let isStarted = !input.has(Flag.Null);
      let accumulator = blank<Acc>();
      if (isStarted) accumulator = decode<Acc>(input.value, input.valueSize, SUBJECT);
      let hasEvents = false;
      while ((hasFrame = input.next()) && input.tag != Tag.State) {
        if (!isEvent()) continue;
        begin(input.index);
        if (!isRejected()) accumulator = isStarted ? this.next(accumulator) : this.first();
        if (isRejected()) return false;
        isStarted = hasEvents = true;
      }
      if (hasEvents) write<Acc>(Tag.State, accumulator);
      if (isRejected()) return false;
    }
    return true;
  }

  /** Answers every input. After one that fails, it goes on from the run's last good state. */
  private scan(): void {
    let accumulator = blank<Acc>();
    let isStarted = false;
    let isDecoded = false;
    // The last good state: its address in the input, or its offset in the reply, which may move.
    let saved: usize = 0;
    let savedSize: usize = 0;
    let isInReply = false;

    while (input.next()) {
      if (input.tag == Tag.State) {
        input.startRun();
        isStarted = !input.has(Flag.Null);
        isDecoded = isInReply = false;
        saved = input.value;
        savedSize = input.valueSize;
      }
      if (!isEvent()) continue;
      begin(input.index);
      if (isStarted && !isDecoded) {
        accumulator = decode<Acc>(isInReply ? reply.start + saved : saved, savedSize, SUBJECT);
      }
      if (!isRejected()) accumulator = isStarted ? this.next(accumulator) : this.first();
      const offset = reply.size + HEADER_SIZE;
      if (!isRejected()) write<Acc>(Tag.State, accumulator);
      isDecoded = finish();
      if (!isDecoded) continue;
      isStarted = isInReply = true;
      saved = offset;
      savedSize = reply.size - offset;
    }
  }
}

function isEvent(): bool {
  return input.tag == Tag.Record || input.tag == Tag.Merge;
}
