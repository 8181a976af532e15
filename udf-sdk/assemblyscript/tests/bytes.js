import { Buffer } from "node:buffer";

export const i64 = (number) => Buffer.from(BigInt64Array.of(BigInt(number)).buffer);
export const f64 = (number) => Buffer.from(Float64Array.of(number).buffer);
export const u32 = (number) => Buffer.from(Uint32Array.of(number).buffer);

/** Bytes or text behind their length. */
export const sized = (body) => Buffer.concat([u32(Buffer.byteLength(body)), Buffer.from(body)]);
