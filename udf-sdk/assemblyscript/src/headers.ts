// Headers, which travel as a frame's attributes.

import { Attr } from "./abi";
import { Text, copyBytes, utf8 } from "./buffer";
import { Attribute, input } from "./input";
import { checkLimit, reply } from "./reply";

/** A record's header, as in Kafka. Names may repeat. */
export class Header {
  constructor(
    public readonly name: string,
    public readonly value: Uint8Array | null,
  ) {}

  static ofText(name: string, text: string): Header {
    return new Header(name, Uint8Array.wrap(utf8(text)));
  }

  /** The value as text. */
  get text(): string | null {
    const value = this.value;
    return value ? String.UTF8.decodeUnsafe(value.dataStart, value.length) : null;
  }
}

export function readHeaders(): Header[] {
  const headers: Header[] = [];
  for (let at = input.attrs; at < input.frameEnd; at = changetype<Attribute>(at).end) {
    const attribute = changetype<Attribute>(at);
    if (attribute.tag == Attr.NullHeader) {
      headers.push(new Header(attribute.text, null));
    } else if (attribute.tag == Attr.Header) {
      const value = attribute.body + 4 + load<u32>(attribute.body);
      const name = String.UTF8.decodeUnsafe(attribute.body + 4, load<u32>(attribute.body));
      headers.push(new Header(name, copyBytes(value, attribute.end - value)));
    }
  }
  return headers;
}

/** Writes the attributes of the reply's last frame. */
export function writeHeaders(headers: Header[]): void {
  const attributes = reply.startSized();
  for (let i = 0; i < headers.length; i++) writeHeader(headers[i].name, headers[i].value);
  reply.endSized(attributes);
  checkLimit();
}

function writeHeader(name: string, value: Uint8Array | null): void {
  reply.put<u8>(u8(value ? Attr.Header : Attr.NullHeader));
  const body = reply.startSized();
  if (value) {
    const sizedName = reply.startSized();
    reply.putText(changetype<Text>(name));
    reply.endSized(sizedName);
    reply.putBytes(value.dataStart, value.length);
  } else {
    reply.putText(changetype<Text>(name));
  }
  reply.endSized(body);
}
