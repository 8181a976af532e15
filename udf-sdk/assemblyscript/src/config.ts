import { Tag } from "./abi";
import { input } from "./input";
import { Json, Scanner, unquote } from "./json";
import { reject } from "./reply";
import { blank, read } from "./values";

/**
 * The step's `config` table and the module's files, for use during `open`. A key is read as a
 * `string`, `bool`, integer or float, or as `Json` for a list or a table. One that has another
 * type, or that `open` never reads, refuses the job.
 */
export class Config {
  private readonly members: Map<string, string>;
  private readonly asked: Set<string> = new Set<string>();

  /** @internal */
  constructor(json: string) {
    this.members = new Scanner(json).members();
  }

  /** The value of `key`, or `fallback` if the table does not have it. */
  get<T>(key: string, fallback: T): T {
    this.asked.add(key);
    if (!this.members.has(key)) return fallback;
    const json = this.members.get(key);
    let expected = "";
    if (isString<T>()) {
      if (json.startsWith('"')) return changetype<T>(unquote(json));
      expected = "a string";
    } else if (isReference<T>()) {
      if (idof<T>() != idof<Json>()) ERROR("read a list or a table of the config as Json");
      return changetype<T>(new Json(json));
    } else if (isBoolean<T>()) {
      if (json == "true" || json == "false") return (json == "true") as T;
      expected = "true or false";
    } else if (isFloat<T>()) {
      if (!isNaN(parseFloat(json))) return parseFloat(json) as T;
      expected = "a number";
    } else {
      // Only an integer that fits is written the same way again.
      const integer = i64.parse(json) as T;
      if (`${integer}` == json) return integer;
      expected = `an integer of type ${nameof<T>()}`;
    }
    reject("config: `" + key + "`: " + `expected ${expected}, found ${json}`);
    return fallback;
  }

  /** The value of `key`, without which the job is refused. */
  require<T>(key: string): T {
    if (!this.members.has(key)) reject("config: missing key `" + key + "`");
    return this.get<T>(key, blank<T>());
  }

  /** The file that the job calls `name`, as a `string` (less a byte order mark) or a `Uint8Array`. */
  file<T>(name: string): T {
    for (input.rewind(); input.next();) {
      if (input.tag != Tag.File || input.keyText() != name) continue;
      if (isString<T>()) return changetype<T>(fileText(name));
      else return read<T>();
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

function fileText(name: string): string {
  const text = read<string>();
  // The decoder takes any bytes, but only UTF-8 is encoded to the same bytes again.
  const bytes = String.UTF8.encode(text, false, String.UTF8.ErrorMode.REPLACE);
  const size = usize(bytes.byteLength);
  if (size != input.valueSize || memory.compare(changetype<usize>(bytes), input.value, size) != 0) {
    reject("file `" + name + "` is not UTF-8");
  }
  return text.startsWith("\ufeff") ? text.substring(1) : text;
}
