import { Tag } from "./abi";
import { isUtf8 } from "./buffer";
import { input } from "./input";
import { Json } from "./json/json";
import { reject } from "./reject";
import { blank } from "./types";
import { read } from "./values";

/**
 * The step's `config` table and the module's files, for use during `open`. A key is read as any
 * type that JSON can be. One that has another type, or that `open` never reads, refuses the job.
 */
export class Config {
  private readonly asked: Set<string> = new Set<string>();

  /** @internal */
  constructor(private readonly members: Map<string, Json>) {}

  /** The value of `key`, or `fallback` if the table does not have it. */
  get<T>(key: string, fallback: T): T {
    this.asked.add(key);
    return this.members.has(key) ? this.members.get(key).to<T>("config: `" + key + "`") : fallback;
  }

  /** The value of `key`, without which the job is refused. */
  require<T>(key: string): T {
    if (!this.members.has(key)) reject("config: missing key `" + key + "`");
    return this.get<T>(key, blank<T>());
  }

  /** The file that the job calls `name`: its bytes, or its text or JSON less a byte order mark. */
  file<T>(name: string): T {
    for (input.rewind(); input.next();) {
      if (input.tag == Tag.File && input.keyText() == name) return readFile<T>(name);
    }
    reject("the module has no file `" + name + "`; add it to `files`");
    return blank<T>();
  }

  /** @internal */
  rejectUnknownKeys(): void {
    const keys = this.members.keys();
    for (let i = 0; i < keys.length; i++) {
      if (!this.asked.has(keys[i])) reject("config: unknown key `" + keys[i] + "`");
    }
  }
}

function readFile<T>(name: string): T {
  if (idof<T>() == idof<Uint8Array>()) return read<T>();
  const subject = "file `" + name + "`";
  if (!isUtf8(input.value, input.valueSize)) reject(subject + " is not UTF-8");
  let text = read<string>();
  if (text.startsWith("\ufeff")) text = text.substring(1);
  if (isString<T>()) return changetype<T>(text);
  else return new Json(text).to<T>(subject);
}
