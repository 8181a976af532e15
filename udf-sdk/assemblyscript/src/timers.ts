import { Flag, Tag } from "./abi";
import { Text } from "./buffer";
import { input } from "./input";
import { reject } from "./reject";
import { endFrame, reply, startFrame } from "./reply";

const MAX_TAG_SIZE: usize = 256;

export const enum Clock {
  /** The watermark. */
  Event = 0,
  /** The machine's clock. */
  Processing = 1,
}

/** A timer that is due. */
export class Timer {
  constructor(
    public readonly clock: Clock,
    public readonly time: i64,
    public readonly tag: string,
  ) {}
}

let areAllowed = false;

/** Sets and cancels the current key's timers, in a `process` function that has an `onTimer`. */
export namespace timers {
  /** Calls `onTimer` when `clock` reaches `time`, in epoch milliseconds. Set twice, it fires once. */
  export function set(clock: Clock, time: i64, tag: string = ""): void {
    writeTimer(Tag.Timer, clock, time, tag);
  }

  /** Cancels the timer that was set with the same arguments, if there is one. */
  export function cancel(clock: Clock, time: i64, tag: string = ""): void {
    writeTimer(Tag.Cancel, clock, time, tag);
  }
}

export function allowTimers(): void {
  areAllowed = true;
}

export function readTimer(): Timer {
  const tag = String.UTF8.decodeUnsafe(input.value + 1, input.valueSize - 1);
  return new Timer(load<u8>(input.value), input.time(), tag);
}

function writeTimer(action: Tag, clock: Clock, time: i64, tag: string): void {
  if (!areAllowed) return reject("timers need a `process` function with an `onTimer`");
  startFrame(action, Flag.Time, time);
  reply.put<u8>(u8(clock));
  const offset = reply.size;
  reply.putText(changetype<Text>(tag));
  if (reply.size - offset > MAX_TAG_SIZE) reject(`a timer's tag has over ${MAX_TAG_SIZE} bytes`);
  endFrame();
}
