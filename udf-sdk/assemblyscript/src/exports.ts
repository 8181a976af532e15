// What the module exports to the host.

import { Op } from "./abi";
import { definitions } from "./definition";
import { input } from "./input";
import { writeJson } from "./json/writer";
import { FunctionInfo, Manifest } from "./manifest";
import { isRejected, takeRejection } from "./reject";
import { CURSOR, reply } from "./reply";
import { trap } from "./system";

let buffer: usize = 0;

export function wasmill_manifest(): u64 {
  if (definitions.length == 0) trap("the module has no functions; register them at the top level");
  if (isRejected()) trap(takeRejection());
  const manifest = new Manifest();
  manifest.functions = definitions.map<FunctionInfo>((definition) => definition.describe());
  writeJson<Manifest>(reply, manifest);
  return takeReply();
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

/** Returns the reply's span, and starts the next one. */
function takeReply(): u64 {
  const span = (u64(reply.start) << 32) | u64(reply.size);
  reply.size = 0;
  return span;
}
