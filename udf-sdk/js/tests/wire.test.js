import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as guest from "../src/guest/encoding.js";
import { KEY } from "../src/wire/abi.js";
import { decodeUtf8, encodeUtf8, fromBytes } from "../src/wire/binary.js";
import { END, Frames } from "../src/wire/frames.js";
import { encodeI64 } from "../src/wire/numbers.js";
import { encodeAttribute } from "../src/wire/parts.js";
import { Reply } from "../src/wire/reply.js";
import { dice, host } from "./support.js";

const roll = dice(1);
const pick = (items) => items[roll(items.length)];
const someBytes = (length) => Uint8Array.from({ length }, () => roll(256));

/** The first and last byte of each class that UTF-8 tells apart, and a byte order mark's. */
const EDGES = [...Buffer.from("00417f808f909fa0bbbfc0c1c2dfe0e1edeff0f1f4f5ff", "hex")];
const nearlyUtf8 = () => Uint8Array.from({ length: roll(9) }, () => pick(EDGES));
const CHARACTERS = [..."a% \0\x7f\x80éÿ€\ufeff😀"];
const someText = () => Array.from({ length: roll(40) }, () => pick(CHARACTERS)).join("");

test("a frame has the layout of the specification", () => {
  const reply = new Reply(host);
  reply.begin(0x0201);
  reply.short(3, KEY, "k", "vv");
  reply.frame(0, 0, encodeI64(-2), "", null, encodeAttribute(3, "h"));
  const expected = [
    "03 01 0102 01000000 02000000 6b 7676",
    "00 0e 0102 00000000 00000000 feffffffffffffff 06000000 03 01000000 68",
  ];
  assert.equal(Buffer.from(reply.finish()).toString("hex"), expected.join("").replaceAll(" ", ""));
});

test("frames read back as they were written", () => {
  const part = () => fromBytes(someBytes(pick([0, 1, 8, 255, 256, 300])));
  const written = Array.from({ length: 500 }, () => ({
    tag: roll(100),
    key: pick([null, part()]),
    value: pick([null, part(), part()]),
    time: pick([null, null, new BigInt64Array(someBytes(8).buffer)[0]]),
    attributes: Array.from({ length: pick([0, 0, 1, 3]) }, () => [roll(256), part()]),
  }));
  const reply = new Reply(host);
  for (const { tag, key, value, time, attributes } of written) {
    const flags = key === null ? 0 : KEY;
    const packed = attributes.map(([kind, body]) => encodeAttribute(kind, body)).join("");
    if (time === null && !packed) reply.short(tag, flags, key ?? "", value);
    else reply.frame(tag, flags, time === null ? "" : encodeI64(time), key ?? "", value, packed);
  }
  const { size } = reply;
  const frames = new Frames(reply.finish());
  assert.equal(frames.size, size);
  for (const expected of written) {
    const tag = frames.next();
    const [key, value, time] = [frames.key(), frames.value(), frames.time()];
    assert.deepEqual({ tag, key, value, time, attributes: frames.attributes() }, expected);
  }
  assert.equal(frames.next(), END);
});

test("text is encoded as Node encodes it", () => {
  for (let round = 0; round < 1000; round++) {
    const text = someText();
    assert.equal(encodeUtf8(text), Buffer.from(text).toString("latin1"));
    assert.equal(decodeUtf8(encodeUtf8(text)), text);
  }
  assert.throws(() => encodeUtf8("😀"[0]), /surrogate/);
});

test("TextEncoder agrees with Node's", () => {
  for (let round = 0; round < 1000; round++) {
    const text = someText() + pick(["", "\ud83d"]);
    assert.deepEqual(new guest.TextEncoder().encode(text), new TextEncoder().encode(text));
    const target = new Uint8Array(roll(60));
    const { read, written } = new guest.TextEncoder().encodeInto(text, target);
    assert.deepEqual(target.slice(0, written), new TextEncoder().encode(text.slice(0, read)));
    const [next = ""] = text.slice(read);
    assert.ok(next === "" || written + Buffer.byteLength(next) > target.length);
  }
});

test("TextDecoder agrees with Node's, whole and in chunks", () => {
  const attempt = (decoder, bytes) => {
    try {
      return decoder.decode(bytes);
    } catch (error) {
      return error.name;
    }
  };
  for (let round = 0; round < 10000; round++) {
    const bytes = pick([nearlyUtf8(), new TextEncoder().encode(someText())]);
    const options = { fatal: roll(2) === 0, ignoreBOM: true };
    const [ours, nodes] = [guest.TextDecoder, TextDecoder].map(
      (Kind) => new Kind("utf-8", options),
    );
    assert.equal(attempt(ours, bytes), attempt(nodes, bytes));

    const cut = roll(bytes.length + 1);
    const decoder = new guest.TextDecoder();
    const text =
      decoder.decode(bytes.slice(0, cut), { stream: true }) + decoder.decode(bytes.slice(cut));
    assert.equal(
      text,
      Buffer.from(bytes)
        .toString()
        .replace(/^\ufeff/, ""),
    );
  }
});

test("the SDK's copy of the world is the host's", () => {
  const declarations = (path) =>
    readFileSync(new URL(path, import.meta.url), "utf8").replace(/\/\/.*|\s/g, "");
  assert.equal(declarations("../wit/deps/wasmill.wit"), declarations("../../abi/wit/wasmill.wit"));
});
