"""Drop the chunks of a PNG that hold no part of the picture, since decoders refuse large or damaged ones."""

import zlib

_SIGNATURE_BYTES, _FRAMING_BYTES = 8, 12
_NOTES = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_EXIF_AS_TEXT = (b"Raw profile type exif", b"Raw profile type APP1")


def without_notes(data: bytes) -> bytes:
    view = memoryview(data)
    kept, start, at = [], 0, _SIGNATURE_BYTES
    while at + _FRAMING_BYTES <= len(data) and (kind := data[at + 4 : at + 8]) != b"IEND" and kind.isalpha():
        end = at + _FRAMING_BYTES + int.from_bytes(view[at : at + 4])
        if kind[:1].islower():  # an ancillary chunk
            note = kind in _NOTES and not data.startswith(_EXIF_AS_TEXT, at + 8)
            if note or zlib.crc32(view[at + 4 : end - 4]) != int.from_bytes(view[end - 4 : end]):
                kept.append(view[start:at])
                start = end
        at = end
    return b"".join([*kept, view[start:]]) if kept else data
