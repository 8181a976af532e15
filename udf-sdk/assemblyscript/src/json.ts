// JSON as text, and as much of a parser as checking it and reading a config take.

const MAX_DEPTH = 128;

/** A value of type `json`, as its text. */
export class Json {
  constructor(public readonly text: string) {}
}

/** Steps through JSON text. A method that returns false leaves `at` where the text is wrong. */
export class Scanner {
  at: i32 = 0;

  constructor(private readonly text: string) {}

  /** Whether the whole text is one value. */
  isValid(): bool {
    if (!this.value(0)) return false;
    this.skip(" \t\r\n");
    return this.at == this.text.length;
  }

  /** The members of a valid object, with each value as its text. */
  members(): Map<string, string> {
    const members = new Map<string, string>();
    this.token("{");
    this.object(0, members);
    return members;
  }

  private value(depth: i32): bool {
    if (this.token("{")) return depth < MAX_DEPTH && this.object(depth, null);
    if (this.token("[")) return depth < MAX_DEPTH && this.array(depth);
    if (this.take('"')) return this.restOfString();
    return this.take("true") || this.take("false") || this.take("null") || this.number();
  }

  private object(depth: i32, members: Map<string, string> | null): bool {
    if (this.token("}")) return true;
    do {
      const name = this.at;
      if (!this.token('"') || !this.restOfString() || !this.token(":")) return false;
      const value = this.at;
      if (!this.value(depth + 1)) return false;
      if (members)
        members.set(unquote(this.between(name, value - 1)), this.between(value, this.at));
    } while (this.token(","));
    return this.token("}");
  }

  private array(depth: i32): bool {
    if (this.token("]")) return true;
    do {
      if (!this.value(depth + 1)) return false;
    } while (this.token(","));
    return this.token("]");
  }

  private restOfString(): bool {
    // Past the end, `charCodeAt` gives -1.
    while (this.text.charCodeAt(this.at) >= 0x20) {
      const unit = this.text.charCodeAt(this.at++);
      if (unit == 0x22) return true;
      if (unit != 0x5c) continue;
      if (this.take("u")) {
        if (this.skip("0123456789abcdefABCDEF", 4) < 4) return false;
      } else if (!this.skip('"\\/bfnrt', 1)) {
        return false;
      }
    }
    return false;
  }

  private number(): bool {
    const digits = "0123456789";
    this.take("-");
    if (!this.take("0") && !this.skip(digits)) return false;
    if (this.take(".") && !this.skip(digits)) return false;
    if (!this.skip("eE", 1)) return true;
    this.skip("+-", 1);
    return this.skip(digits) > 0;
  }

  private between(start: i32, end: i32): string {
    return this.text.substring(start, end).trim();
  }

  private token(expected: string): bool {
    this.skip(" \t\r\n");
    return this.take(expected);
  }

  private take(expected: string): bool {
    for (let i = 0; i < expected.length; i++) {
      if (this.text.charCodeAt(this.at + i) != expected.charCodeAt(i)) return false;
    }
    this.at += expected.length;
    return true;
  }

  /** Passes up to `most` characters that are in `set`, and returns how many. */
  private skip(set: string, most: i32 = i32.MAX_VALUE): i32 {
    const start = this.at;
    while (this.at - start < most && indexOfUnit(set, this.text.charCodeAt(this.at)) >= 0)
      this.at++;
    return this.at - start;
  }
}

function indexOfUnit(set: string, unit: i32): i32 {
  let index = set.length - 1;
  while (index >= 0 && set.charCodeAt(index) != unit) index--;
  return index;
}

/** The text that a valid JSON string stands for. */
export function unquote(json: string): string {
  const parts: string[] = [];
  let from = 1;
  for (let at = json.indexOf("\\"); at >= 0; at = json.indexOf("\\", from)) {
    parts.push(json.substring(from, at));
    const simple = indexOfUnit('"\\/bfnrt', json.charCodeAt(at + 1));
    from = at + (simple >= 0 ? 2 : 6);
    if (simple >= 0) parts.push('"\\/\b\f\n\r\t'.charAt(simple));
    else parts.push(String.fromCharCode(i32.parse(json.substring(at + 2, from), 16)));
  }
  parts.push(json.substring(from, json.length - 1));
  return parts.join("");
}
