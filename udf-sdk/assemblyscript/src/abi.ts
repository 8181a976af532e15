// The numbers of the record ABI that this SDK uses.

export const enum Op {
  Open = 0,
  Apply = 1,
  Scan = 2,
  Result = 3,
  Migrate = 4,
}

export const enum Tag {
  Record = 0,
  Watermark = 64,
  Clock = 67,
  State = 80,
  Merge = 81,
  Timer = 82,
  Cancel = 83,
  Error = 84,
  Defer = 85,
  Config = 96,
  File = 97,
  ReplyLimit = 98,
  StateVersion = 99,
}

export const enum Flag {
  Key = 1,
  Null = 2,
  Time = 4,
  Attrs = 8,
  ClearKey = 16,
  ClearTime = 32,
}

export const enum Attr {
  Window = 1,
  Header = 2,
  NullHeader = 3,
  PreviousKey = 5,
  UnionInput = 6,
  StateName = 7,
}

/** What can be asked of a named state. */
export const enum Request {
  Get = 0,
  Put = 1,
  Remove = 2,
  Count = 3,
  Clear = 4,
  Append = 5,
  Range = 6,
  Trim = 7,
  Scan = 8,
}

export const HEADER_SIZE: usize = 12;
