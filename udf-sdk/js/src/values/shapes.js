// The types that travel as JSON.

/** @import * as Api from "../../types/index.js" */
/** @import { Codec } from "./codec.js" */
import { mismatch, refuseUnknown, within } from "../errors.js";
import { decodeUtf8, encodeUtf8 } from "../wire/binary.js";
import { codecOf, defineType } from "./codec.js";
import { WholeFloat, copyJson, parseJson, stringifyJson, unmark } from "./json.js";

/** @type {(parts: Pick<Codec, "integers" | "copy" | "fromJson" | "toJson">) => never} */
function defineJson({ integers = false, copy, fromJson, toJson }) {
  return defineType({
    valueType: "json",
    integers,
    decode: (binary) => parseJson(decodeUtf8(binary), integers, fromJson),
    encode: (value) => encodeUtf8(toJson(value)),
    check(value) {
      if (value === undefined || value instanceof Promise) throw mismatch("the accumulator", value);
      return value;
    },
    copy,
    fromJson,
    toJson,
  });
}

/** @type {(type: unknown, what: string) => Codec} */
function memberOf(type, what) {
  const codec = codecOf(type, what);
  if (codec.valueType === "bytes")
    throw new TypeError(`${what} cannot be \`bytes\`, as it is JSON`);
  return codec;
}

/** @type {typeof Api.json} */
export const json = defineJson({
  copy: (value) => copyJson(value, 0),
  fromJson: (parsed, marked) => (marked ? unmark(parsed) : parsed),
  toJson: stringifyJson,
});

/** @type {(value: unknown) => boolean} */
function checkBool(value) {
  if (typeof value === "boolean") return value;
  throw mismatch("true or false", unmark(value));
}

/** @type {typeof Api.bool} */
export const bool = defineJson({
  copy: checkBool,
  fromJson: checkBool,
  toJson: (value) => String(checkBool(value)),
});

/** @type {<T>(items: unknown, convert: (item: unknown) => T) => T[]} */
function eachItem(items, convert) {
  if (!Array.isArray(items))
    throw mismatch("an array", items instanceof WholeFloat ? items.value : items);
  return Array.from(items, (item, index) => {
    try {
      return convert(item);
    } catch (error) {
      throw within(`item ${index}`, error);
    }
  });
}

/** @type {typeof Api.array} */
export const array = (type) => {
  const { integers, copy, fromJson, toJson } = memberOf(type, "an array's item");
  return defineJson({
    integers,
    copy(items) {
      if (!Array.isArray(items)) throw mismatch("an array", items);
      return Array.from(items, copy);
    },
    fromJson: (parsed, marked) => eachItem(parsed, (item) => fromJson(item, marked)),
    toJson: (value) => `[${eachItem(value, toJson).join(",")}]`,
  });
};

class OptionalField {
  /**
   * @param {unknown} type
   * @param {unknown} fallback
   */
  constructor(type, fallback) {
    const codec = memberOf(type, "an optional field");
    const text = fallback === undefined ? undefined : codec.toJson(fallback);
    const make = () => text && parseJson(text, false, codec.fromJson);
    const made = make();
    this.codec = codec;
    /** Each use gets an object of its own, since a function may change it. */
    this.fallback = typeof made === "object" ? make : () => made;
  }
}

/** @type {typeof Api.optional} */
export const optional = (
  /** @type {unknown} */ type,
  /** @type {unknown} */ fallback = undefined,
) => /** @type {never} */ (new OptionalField(type, fallback));

/** @type {(value: unknown) => Record<string, unknown>} */
function checkObject(value) {
  if (value instanceof WholeFloat) throw mismatch("an object", value.value);
  if (
    typeof value !== "object" ||
    value === null ||
    Array.isArray(value) ||
    value instanceof Promise
  ) {
    throw mismatch("an object", value);
  }
  return /** @type {Record<string, unknown>} */ (value);
}

/**
 * @param {unknown} declared
 * @param {boolean} closed Whether an input with further fields is refused.
 */
export function defineObject(declared, closed) {
  const fields = Object.entries(checkObject(declared)).map(([name, type]) => ({
    name,
    label: `${JSON.stringify(name)}:`,
    codec: type instanceof OptionalField ? type.codec : memberOf(type, `the field \`${name}\``),
    fallback: type instanceof OptionalField ? type.fallback : undefined,
  }));
  const names = fields.map(({ name }) => name);

  return defineJson({
    integers: fields.some(({ codec }) => codec.integers),
    copy(value) {
      const source = checkObject(value);
      /** @type {Record<string, unknown>} */
      const result = {};
      let given = 0;
      for (let index = 0; index < fields.length; index++) {
        const { name, codec, fallback } = fields[index];
        if (source[name] === undefined && fallback) {
          result[name] = fallback();
          continue;
        }
        const member = codec.copy(source[name]);
        result[name] = member === null && !codec.nullable && fallback ? fallback() : member;
        given++;
      }
      if (Object.keys(source).length !== given) refuseUnknown("field", source, names);
      return result;
    },
    fromJson(parsed, marked) {
      const source = checkObject(parsed);
      if (closed) refuseUnknown("field", source, names);
      /** @type {Record<string, unknown>} */
      const result = {};
      for (let index = 0; index < fields.length; index++) {
        const { name, codec, fallback } = fields[index];
        const value = Object.hasOwn(source, name) ? source[name] : undefined;
        if (value === undefined && !fallback) throw new TypeError(`missing field \`${name}\``);
        try {
          const absent = value === undefined || (value === null && !codec.nullable);
          result[name] = absent && fallback ? fallback() : codec.fromJson(value, marked);
        } catch (error) {
          throw within(`\`${name}\``, error);
        }
      }
      return result;
    },
    toJson(value) {
      const source = checkObject(value);
      const members = [];
      for (let index = 0; index < fields.length; index++) {
        const { name, label, codec, fallback } = fields[index];
        if (source[name] === undefined && fallback) continue;
        try {
          members.push(label + codec.toJson(source[name]));
        } catch (error) {
          throw within(`\`${name}\``, error);
        }
      }
      // A field that was not declared would be lost without a word.
      if (Object.keys(source).length !== members.length) refuseUnknown("field", source, names);
      return `{${members.join(",")}}`;
    },
  });
}

/** @type {typeof Api.object} */
export const object = (fields) => defineObject(fields, false);
