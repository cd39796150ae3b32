"""Parity: checking it, and mending a file with it."""

from __future__ import annotations

import hashlib
import json
import struct
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from format2.streams import Cursor, FormatError, require, unzstd

Shard = NDArray[np.uint8]

MARKER = b"\xf5PFR"
INDEX, CHECKSUMS, PARITY, SPARE_INDEX = 3, 4, 5, 6
HEAD_LENGTH = 69
DIGEST = slice(37, HEAD_LENGTH)
NUMBERS = struct.Struct("<QIIIII")
CONTENT_OFFSET = HEAD_LENGTH + NUMBERS.size + 4
FRAME_PARITY_LENGTH = 8 << 20


def _multiply(a: int, b: int) -> int:
    product = 0
    for bit in range(8):
        product ^= (a << bit) * (b >> bit & 1)
    for bit in range(14, 7, -1):
        product ^= (0x11D << (bit - 8)) * (product >> bit & 1)
    return product


PRODUCTS = np.array([[_multiply(a, b) for b in range(256)] for a in range(256)], np.uint8)
INVERSES = (PRODUCTS == 1).argmax(axis=1)


def weight(row: int, column: int) -> int:
    return int(INVERSES[(255 - row) ^ column])


def crc(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")


def seal(kind: int, file_id: bytes, offset: int, sealed: bytes) -> bytes:
    lengths = struct.pack("<QII", offset, HEAD_LENGTH + len(sealed), len(sealed))
    fields = MARKER + bytes([kind]) + file_id + lengths
    return fields + hashlib.sha256(fields + sealed).digest() + sealed


@dataclass(frozen=True)
class Span:
    start: int
    length: int
    shard: int
    stripes: int
    rows: int
    spare_index: int

    @property
    def end(self) -> int:
        return self.start + self.length

    @property
    def n(self) -> int:
        return -(-self.length // self.shard)

    @property
    def shards_per_frame(self) -> int:
        return FRAME_PARITY_LENGTH // (self.stripes * (self.shard + 4)) * self.stripes

    def parity_offset(self, p: int) -> int:
        """Where parity shard `p` starts."""
        heads = 2 + p // self.shards_per_frame
        return self.end + heads * CONTENT_OFFSET + 4 * self.n + p * (self.shard + 4)

    def parity_of(self, stripe: int, row: int) -> int:
        return row * self.stripes + (stripe - self.n) % self.stripes

    def table_offsets(self) -> tuple[int, int]:
        parity_end = self.parity_offset(self.rows * self.stripes - 1) + self.shard + 4
        return self.end + CONTENT_OFFSET, parity_end + CONTENT_OFFSET

    def data_shards(self, file: bytes) -> list[bytes]:
        starts = range(self.start, self.end, self.shard)
        return [file[start : min(start + self.shard, self.end)] for start in starts]

    def weighted_sum(self, row: int, columns: dict[int, bytes]) -> Shard:
        total = np.zeros(self.shard, np.uint8)
        for column, shard in columns.items():
            total[: len(shard)] ^= PRODUCTS[weight(row, column)][np.frombuffer(shard, np.uint8)]
        return total

    def descriptor(self, file_id: bytes) -> bytes:
        numbers = NUMBERS.pack(*vars(self).values())
        return numbers + crc(file_id + numbers)

    def frames(self, file: bytes, file_id: bytes) -> list[bytes]:
        """The frames that must follow this span of `file`."""
        shards = self.data_shards(file)
        parity = []
        for p in range(self.rows * self.stripes):
            columns = dict(enumerate(shards[(self.n + p) % self.stripes :: self.stripes]))
            shard = self.weighted_sum(p // self.stripes, columns).tobytes()
            parity.append(shard + crc(shard))
        table = (CHECKSUMS, b"".join(map(crc, shards)))
        firsts = range(0, len(parity), self.shards_per_frame)
        contents = [(PARITY, b"".join(parity[p : p + self.shards_per_frame])) for p in firsts]
        frames: list[bytes] = []
        for kind, content in (table, *contents, table):
            offset = self.end + sum(map(len, frames))
            frames.append(seal(kind, file_id, offset, self.descriptor(file_id) + content))
        return frames

    def mended(self, file: bytes) -> bytes:
        """The span's bytes, with the shards that fail their checksums rebuilt where they can be."""
        shards = self.data_shards(file)
        tables = [file[offset : offset + 4 * self.n] for offset in self.table_offsets()]

        def is_lost(i: int) -> bool:
            entries = [table[4 * i : 4 * i + 4] for table in tables if len(table) >= 4 * i + 4]
            return bool(entries) and crc(shards[i]) not in entries

        for stripe in range(self.stripes):
            members = dict(enumerate(range(stripe, self.n, self.stripes)))
            lost = [column for column, i in members.items() if is_lost(i)]
            known = {column: shards[i] for column, i in members.items() if column not in lost}
            equations = self._equations(file, stripe, known, lost)
            if len(equations) == len(lost):
                for column, solution in zip(lost, _solve(equations), strict=True):
                    i = members[column]
                    shards[i] = solution.tobytes()[: len(shards[i])]
        return b"".join(shards)

    def _equations(
        self, file: bytes, stripe: int, known: dict[int, bytes], lost: list[int]
    ) -> list[Shard]:
        """At most one for each lost column: the weights of those columns, then their sum."""
        equations: list[Shard] = []
        for row in range(self.rows):
            stored = file[self.parity_offset(self.parity_of(stripe, row)) :][: self.shard + 4]
            if len(equations) < len(lost) and crc(stored[: self.shard]) == stored[self.shard :]:
                total = self.weighted_sum(row, known) ^ np.frombuffer(stored[:-4], np.uint8)
                weights = np.array([weight(row, column) for column in lost], np.uint8)
                equations.append(np.concatenate([weights, total]))
        return equations


def _solve(equations: list[Shard]) -> list[Shard]:
    for pivot in range(len(equations)):
        unit = PRODUCTS[INVERSES[equations[pivot][pivot]]][equations[pivot]]
        equations = [equation ^ PRODUCTS[equation[pivot]][unit] for equation in equations]
        equations[pivot] = unit
    return [equation[len(equations) :] for equation in equations]


def _last_span(file: bytes) -> tuple[Span, bytes]:
    """The span of the last intact descriptor, and the file id."""
    offset = len(file)
    while (offset := file.rfind(MARKER, 0, offset)) >= 0:
        start = file[offset : offset + CONTENT_OFFSET]
        if len(start) == CONTENT_OFFSET and start[4] in (CHECKSUMS, PARITY):
            span, file_id = Span(*NUMBERS.unpack_from(start, HEAD_LENGTH)), start[5:21]
            is_in_place = int.from_bytes(start[21:29], "little") == offset
            if is_in_place and span.descriptor(file_id) == start[HEAD_LENGTH:]:
                return span, file_id
    raise FormatError("no parity is left")


def restore(file: bytes) -> bytes:
    """A file as its parity says that it was. Its digests must still be checked."""
    last, file_id = _last_span(file)
    require(last.spare_index, "the last span is gone")
    spare = last.mended(file)[-last.spare_index :]
    resealed = seal(SPARE_INDEX, file_id, last.end - len(spare), spare[HEAD_LENGTH:])
    require(spare == resealed, "the spare index is beyond repair")
    sealed = Cursor(spare[HEAD_LENGTH:])
    copy = sealed.take(sealed.unsigned(4))
    restored = b""
    frames: list[bytes] = []
    for numbers in json.loads(unzstd(Cursor(copy).sized()))["spans"]:
        span = Span(**numbers)
        restored += span.mended(file)
        frames = span.frames(restored, file_id)
        restored += b"".join(frames)
    digests = b"".join(frame[DIGEST] for frame in (spare, *frames))
    index = seal(INDEX, file_id, len(restored), copy + digests)
    return restored + index + len(index).to_bytes(4, "little") + index[DIGEST] + b"SMRP"
