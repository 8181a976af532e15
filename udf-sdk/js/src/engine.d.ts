// What the component's world and QuickJS provide, beyond TypeScript's own declarations.

declare module "wasmill:udf/host@1.1.0" {
  const host: {
    log(level: number, message: string): void;
    fail(reason: string): never;
    state(request: Uint8Array): Uint8Array;
  };
  export default host;
}

declare module "wasi:random/random@0.2.0" {
  const random: { getRandomBytes(length: bigint): Uint8Array };
  export default random;
}

interface Uint8Array {
  toBase64(): string;
}

interface Uint8ArrayConstructor {
  fromBase64(text: string): Uint8Array;
}

interface JSON {
  rawJSON(text: string): unknown;
}
