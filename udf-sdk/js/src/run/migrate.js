// The `MIGRATE` operation.

/** @import { Instance } from "./instance.js" */
import { codecOf } from "../values/codec.js";
import { STATE, STATE_NAME, STATE_VERSION } from "../wire/abi.js";
import { decodeLossy } from "../wire/binary.js";
import { END } from "../wire/frames.js";

/** @type {(instance: Instance) => void} */
export function migrate({ frames, reply, definition }) {
  const old = {
    read: (/** @type {unknown} */ type) => codecOf(type, "the old state's").read(frames),
  };
  const plain = { codec: definition.state, migrations: definition.migrations };

  /** The state that the frame in hand belongs to. */
  const owner = () => {
    const attribute = frames.attributes().find(([tag]) => tag === STATE_NAME);
    if (!attribute) return plain;
    const name = decodeLossy(attribute[1]);
    const state = definition.states.get(name);
    if (!state) throw new Error(`the function has no state \`${name}\``);
    return state;
  };

  let version = 0;
  while (frames.next() !== END) {
    if (frames.tag === STATE_VERSION) version = frames.number();
    if (frames.tag !== STATE) continue;
    reply.begin(frames.index);
    try {
      if (!definition.migratesFrom.includes(version)) {
        throw new Error(`\`migrate\` has no entry for state version ${version}`);
      }
      const { codec, migrations } = owner();
      const upgrade = migrations.get(version);
      reply.short(STATE, 0, "", upgrade ? codec.encode(upgrade(old)) : frames.value());
    } catch (error) {
      reply.error(error);
    }
  }
}
