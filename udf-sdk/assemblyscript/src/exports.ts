// What the module exports to the host.

import { Op } from "./abi";
import { definitions, manifest } from "./definition";
import { input } from "./input";
import { CURSOR, span, takeReply } from "./reply";

let buffer: usize = 0;

export function wasmill_manifest(): u64 {
  // Nothing is allocated, and so nothing collected, before the host has read it.
  const json = String.UTF8.encode(manifest());
  return span(changetype<usize>(json), json.byteLength);
}

export function wasmill_cursor(): usize {
  return CURSOR;
}

export function wasmill_buffer(size: usize): usize {
  if (buffer) heap.free(buffer);
  buffer = heap.alloc(size);
  return buffer;
}

export function wasmill_call(index: i32, op: i32, size: usize): u64 {
  input.open(buffer, size);
  if (op == Op.Open) definitions[index].start();
  else definitions[index].answer(op);
  return takeReply();
}
