"""Avoids a leak in componentize-py 0.25, which never frees its copy of a `list<u8>` that goes out.

The canonical ABI passes a list as it does a pair of an address and a length. So the guest is built
to give such pairs, and the component is then told that they are lists.
"""

from . import BuildError

SPANS = {
    "request: list<u8>": "request: tuple<u32, u32>",
    "frames: list<u8>) -> list<u8>": "frames: list<u8>) -> tuple<u32, u32>",
}
# In the binary format of components.
PREAMBLE_SIZE = 8
TYPE_SECTION = 7
PAIR_OF_U32, LIST_OF_U8 = b"\x6f\x02\x79\x79", b"\x70\x7d"


def in_wit(wit: str) -> str:
    for as_list, as_span in SPANS.items():
        wit = wit.replace(as_list, as_span)
    return wit


def as_lists(component: bytes) -> bytes:
    """The component that was built for `in_wit`, with the types of wasmill.wit."""
    parts, at, found = [component[:PREAMBLE_SIZE]], PREAMBLE_SIZE, 0
    while at < len(component):
        section = component[at]
        size, start = read_leb128(component, at + 1)
        at = start + size
        body = component[start:at]
        if section == TYPE_SECTION:
            found += body.count(PAIR_OF_U32)
            body = body.replace(PAIR_OF_U32, LIST_OF_U8)
        parts += [bytes([section]), leb128(len(body)), body]
    if found != len(SPANS):
        raise BuildError("componentize-py wrote a component with other types than expected")
    return b"".join(parts)


def read_leb128(data: bytes, at: int) -> tuple[int, int]:
    """The number at `at`, and where it ends."""
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1


def leb128(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + leb128(number >> 7)
