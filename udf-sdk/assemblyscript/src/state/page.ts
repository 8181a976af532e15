import { copyBytes } from "../buffer";
import { decode } from "../values";
import { NamedState, answer } from "./named";

/** How many items or entries an iterator asks for first. Many loops stop early. */
const FIRST_LENGTH: u32 = 16;
/** How many times longer each further page is. The host bounds a page's bytes. */
const GROWTH: u32 = 4;
const MAX_LENGTH: u32 = 1 << 16;

/** The part of a list or a map that an iterator has fetched. */
export class Page {
  /** How many items or entries to ask for next. */
  nextLength: u32 = FIRST_LENGTH;

  private bytes: Uint8Array | null = null;
  private at: usize = 0;
  private end: usize = 0;
  private writes: u32 = 0;

  constructor(private readonly state: NamedState) {}

  /** Whether the next item must be fetched: there is none, or the state has changed. */
  needsLoad(): bool {
    if (this.bytes && this.writes != this.state.writes) {
      // The loop is likely to write again.
      this.nextLength = 1;
      return true;
    }
    return this.at == this.end;
  }

  /** Sends the request that has been started, and says whether there were more items. */
  load(): bool {
    if (!this.state.send()) return false;
    const bytes = copyBytes(answer.start, answer.size);
    this.bytes = bytes;
    this.at = bytes.dataStart;
    this.end = this.at + answer.size;
    this.writes = this.state.writes;
    this.nextLength = min(this.nextLength * GROWTH, MAX_LENGTH);
    return true;
  }

  take<T>(): T {
    const start = this.at + 4;
    this.at = start + load<u32>(this.at);
    return decode<T>(start, this.at - start, this.state.subject);
  }
}
