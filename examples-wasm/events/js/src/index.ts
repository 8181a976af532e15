// Reads JSON events such as {"user":"u1","amount":250,"ts":1700000000000}.

import { flatMap, i64, object, reduce, text } from "wasmill";

const event = object({ user: text, amount: i64, ts: i64 });

export const parse = flatMap({ input: event, output: i64 }, ({ user, amount, ts }, out) => {
  out.emit(amount, { key: user, time: ts });
});

export const add = reduce({ type: i64, associative: true }, (total: bigint, next: bigint) => {
  const sum = total + next;
  if (BigInt.asIntN(64, sum) !== sum) throw new RangeError("the sum does not fit in an i64");
  return sum;
});
