"""The header of a JPEG or JPEG-LS stream, which Pillow reads only at 8 bits."""

import struct
from typing import NamedTuple

_FRAMES = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_FILL, _END = 0xFF, b"\xff\xd9"


class Frame(NamedTuple):
    bits: int
    height: int
    width: int


def read_frame(data: bytes) -> Frame:
    """The bit depth and size. A stream with no end marker is refused, since a decoder would make up the rest."""
    at = 2
    while True:
        at = data.index(_FILL, at) + 1
        if data[at] in _FRAMES:
            break
        if data[at] not in (0, _FILL):
            at += 1 + int.from_bytes(data[at + 1 : at + 3])
    if data.rfind(_END, at) < 0:
        raise EOFError
    return Frame(*struct.unpack_from(">BHH", data, at + 3))
