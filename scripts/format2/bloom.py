"""Bloom filters, which a reader of all the rows needs only to check."""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Iterator

import pyarrow as pa
from xxhash import xxh64_intdigest

from .encryption import OVERHEAD, Keys
from .schema import Json
from .streams import Cursor, require

BLOCK_LENGTH = 32
SALTS = (
    *(0x47B6137B, 0x44974D91, 0x8824AD5B, 0xA2B7289D),
    *(0x705495C7, 0x2DF1424B, 0x9EFC4947, 0x5C6BFB31),
)


def read_rows(sealed: Cursor, group: Json, file_id: bytes, keys: Keys | None) -> list[bytes]:
    """The blocks of each row of a frame."""
    rows: list[bytes] = []
    length = group["chunks"] * BLOCK_LENGTH
    for row in range(group["blocks"]):
        numbers = (group[name] for name in ("column", "first_chunk", "chunks", "blocks"))
        place = struct.pack("<5I", *numbers, row)
        if keys:
            rows.append(keys.filter_row(sealed.take(length + OVERHEAD), place))
        else:
            rows.append(sealed.take(length))
            crc = zlib.crc32(file_id + place + rows[-1])
            require(sealed.unsigned(4) == crc, "a row of filters is damaged")
    sealed.finish()
    return rows


def holds_all(rows: list[bytes], chunk_in_group: int, values: pa.Array) -> bool:
    def holds(hashed: int) -> bool:
        row = rows[(hashed >> 32) * len(rows) >> 32]
        words = struct.unpack_from("<8I", row, chunk_in_group * BLOCK_LENGTH)
        bits = ((hashed * salt & 0xFFFFFFFF) >> 27 for salt in SALTS)
        return all(word >> bit & 1 for word, bit in zip(words, bits, strict=True))

    return all(holds(xxh64_intdigest(value)) for value in _hashed_bytes(values))


def _hashed_bytes(values: pa.Array) -> Iterator[bytes]:
    kind, types = values.type, pa.types
    if types.is_dictionary(kind):
        yield from _hashed_bytes(values.dictionary_decode())
    elif types.is_floating(kind):
        for number in values.cast(pa.float64()).drop_null().to_pylist():
            yield b"\xff" * 8 if math.isnan(number) else struct.pack("<d", number + 0.0)
    elif types.is_boolean(kind):
        yield from _hashed_bytes(values.cast(pa.uint8()))
    elif types.is_primitive(kind) or types.is_decimal(kind):
        yield from values.view(pa.binary(kind.byte_width)).drop_null().to_pylist()
    else:
        yield from values.cast(pa.large_binary()).drop_null().to_pylist()
