// Checked by tsc and never run: the types that are inferred, and the mistakes that are caught.

import { array, bool, flatMap, i64, map, object, optional, process, reduce, text } from "wasmill";
import { harness } from "wasmill/testing";

const order = object({ id: i64, tags: array(text), note: optional(text) });

const route = flatMap(
  { input: order, output: order, outputs: { ids: i64 }, config: { loud: optional(bool, false) } },
  (value, out, { config, outputs }) => {
    value satisfies { id: bigint; tags: string[]; note: string | undefined };
    config satisfies { loud: boolean };
    out.emit({ id: 1, tags: [] });
    outputs.ids.emit(value.id);
    // @ts-expect-error a field is missing
    out.emit({ id: 1 });
    // @ts-expect-error the output takes an i64
    outputs.ids.emit("1");
    // @ts-expect-error there is no such output
    outputs.other.emit(1);
    // @ts-expect-error there is no such key
    config.quiet satisfies boolean;
  },
);
harness(route).send({ id: 1, tags: [] })[0].value.id satisfies bigint;

map(
  { input: text, output: text, config: { word: text }, open: ({ word }) => new Set([word]) },
  (value, { config }) => String(config.has(value)),
);

// @ts-expect-error a function cannot be async
flatMap({ input: text, output: text }, async () => {});
// @ts-expect-error a flatMap emits its output
flatMap({ input: text, output: text }, (value) => [value]);
// @ts-expect-error the result is of another type
map({ input: text, output: i64 }, (value) => value);
// @ts-expect-error an i64 arrives as a bigint
reduce({ type: i64 }, (total) => total + 1);

process(
  { input: text, output: i64, state: i64 },
  {
    // @ts-expect-error a key may have no state
    onRecord: (_value, out, { state }) => out.emit(state.value),
  },
);
