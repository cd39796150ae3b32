"""An archive put together byte by byte, from what the format allows but the writer never chose.

It has a lookup by three keys, interleaved words of one byte, a later minor version, an optional
feature, unknown JSON members and a frame of an unknown kind.
"""

from __future__ import annotations

import json
import struct
from hashlib import sha256

import pyarrow as pa
import zstandard

from reference_reader import CHUNK, END_MAGIC, FRAME_MARKER, INDEX, MAGIC, SPARE_HEADER

FILE_ID = bytes(range(16))
UNKNOWN_KIND = 200
FRAME_OVERHEAD = 69
FROM_THE_FUTURE = {"features": {"required": [], "optional": ["future"]}, "future": [1, {}]}
KEYS = {"x": [1, -1, 1, -1, 1, 1], "y": [0, 5, 0, 5, -3, 0], "z": [2, 7, 1, 7, 9, 2]}
VALUES = [40, 10, 30, 11, 20, 38]
# The slots are (-1, 5, 7), (1, -3, 9), (1, 0, 1) and (1, 0, 2).
LOOKUP_TABLE = [10, 20, 30, 40]
RESIDUALS = [0, 0, 0, 1, 0, -2]


def table() -> pa.Table:
    return pa.table({**KEYS, "value": VALUES})


def archive() -> bytes:
    columns, rows = table().to_pydict(), len(VALUES)
    references = [[], [], [], [0, 1, 2]]
    lanes = [b"\0" + _ints(keys) for keys in KEYS.values()]
    lanes.append(b"\3" + _ints(LOOKUP_TABLE) + _ints(RESIDUALS))
    no_nulls, integers_form = 0, 0
    blocks = [
        bytes([8 * rows, len(others), *others, no_nulls, integers_form]) + lane
        for others, lane in zip(references, lanes, strict=True)
    ]
    directory = struct.pack("<IQI", 0, 0, rows) + b"".join(
        struct.pack("<I", len(block)) + sha256(block).digest() for block in blocks
    )

    header = _header(list(columns))
    file = bytearray(header)
    kinds, lengths, digests = [], [], [header[-32:]]

    def add_frame(kind: int, sealed: bytes, rest: bytes = b"") -> None:
        length = FRAME_OVERHEAD + len(sealed) + len(rest)
        fields = FRAME_MARKER + struct.pack(
            "<B16sQII", kind, FILE_ID, len(file), length, len(sealed)
        )
        kinds.append(kind)
        lengths.append(length)
        digests.append(sha256(fields + sealed).digest())
        file.extend(fields + digests[-1] + sealed + rest)

    add_frame(UNKNOWN_KIND, b"for a later reader")
    add_frame(CHUNK, directory, b"".join(blocks))
    add_frame(SPARE_HEADER, struct.pack("<QB", rows, 1) + header)
    index = {
        **FROM_THE_FUTURE,
        "original_bytes": 0,
        "frame_kinds": kinds,
        "frame_lengths": lengths,
        "chunk_rows": [rows],
        "chunk_keys": [""],
        "columns": list(map(_index_column, columns.values(), blocks, references)),
    }
    add_frame(INDEX, _sized(zstandard.compress(_json(index))) + b"".join(digests))
    return bytes(file) + struct.pack("<I", lengths[-1]) + digests[-1] + END_MAGIC


def _header(names: list[str]) -> bytes:
    settings = {
        **FROM_THE_FUTURE,
        **{"writer": "golden_assembled.py", "created": 0, "codec": "zstd", "level": 3},
        **{"chunk_rows": 65536, "quant": 0, "lossy": {}, "partition_by": []},
        **{"retention_days": 0, "comment": ""},
    }
    fields = [{"name": name, "type": "int64", "nullable": True, "future": 1} for name in names]
    schema = zstandard.compress(_json({"fields": fields, "metadata": {}}))
    body = bytes([2, 9]) + FILE_ID + _sized(_json(settings)) + schema
    start = MAGIC + struct.pack("<I", len(body)) + body
    return start + sha256(start).digest()


def _index_column(values: list[int], block: bytes, references: list[int]) -> dict[str, object]:
    return {
        "stored": [len(block)],
        "decoded": [8 * len(values)],
        "references": [references],
        "predictor": ["lookup" if references else "offset"],
        "nulls": [0],
        "min": [str(min(values))],
        "max": [str(max(values))],
        "flags": [0],
    }


def _ints(values: list[int]) -> bytes:
    """Interleaved words of one byte, with base -8 and step 1, stored as they are."""
    return bytes([4, 15, 1, 1, 0, *(value + 8 for value in values)])


def _json(value: object) -> bytes:
    return json.dumps(value).encode()


def _sized(content: bytes) -> bytes:
    """A varint length of two bytes, then the content."""
    assert 128 <= len(content) < 128**2
    return bytes([len(content) & 0x7F | 0x80, len(content) >> 7]) + content
