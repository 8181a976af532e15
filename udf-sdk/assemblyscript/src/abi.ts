// The numbers of the record ABI that this SDK uses.

export const enum Op {
  Open = 0,
  Scan = 2,
}

export const enum Tag {
  Record = 0,
  State = 80,
  Merge = 81,
  Error = 84,
  Config = 96,
  File = 97,
  ReplyLimit = 98,
}

export const enum Flag {
  Key = 1,
  Null = 2,
  Time = 4,
  Attrs = 8,
  ClearKey = 16,
  ClearTime = 32,
}

export const HEADER_SIZE: usize = 12;
