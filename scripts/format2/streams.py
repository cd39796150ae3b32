"""Numbers and streams: the sections "Conventions" and "Streams"."""

from __future__ import annotations

import lzma

import numpy as np
import zstandard
from numpy.typing import NDArray
from pcodec import standalone

Ints = NDArray[np.int64]

CODECS = ("stored", "zstd", "lzma2")
PACKERS = ("constant", "delta", "sparse", "planes", "interleaved", "bit-packed", "pco")
WORD_SIZES = {
    "planes": tuple(range(1, 9)),
    "interleaved": tuple(range(1, 9)),
    "bit-packed": (1, 2, 4),
    "pco": (2, 4, 8),
}
MAX_ENCLOSING_STREAMS = 4


class FormatError(Exception):
    """The file breaks a rule of the format."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise FormatError(problem)


def wrap(value: int) -> np.int64:
    """The low 64 bits of a number, as a signed integer."""
    return np.int64((value + 2**63) % 2**64 - 2**63)


def unzstd(frame: bytes, earlier: bytes = b"") -> bytes:
    dictionary = zstandard.ZstdCompressionDict(earlier, zstandard.DICT_TYPE_RAWCONTENT)
    decoder = zstandard.ZstdDecompressor(dictionary if earlier else None).decompressobj()
    content = decoder.decompress(frame)
    require(decoder.eof and not decoder.unused_data, "not exactly one zstd frame")
    return content


def unlzma2(stream: bytes, length: int) -> bytes:
    filters = [{"id": lzma.FILTER_LZMA2, "dict_size": min(max(length, 4 << 10), 64 << 20)}]
    decoder = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=filters)
    content = decoder.decompress(stream)
    require(decoder.eof and not decoder.unused_data, "not exactly one LZMA2 stream")
    return content


class Cursor:
    """Reads bytes from the front, and notes in `seen` which parts of the format they use."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0
        self.seen: set[str] = set()

    def take(self, length: int) -> bytes:
        start, self.position = self.position, self.position + length
        require(start <= self.position <= len(self.data), "the data ends too early")
        return self.data[start : self.position]

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.position)

    def finish(self) -> None:
        require(not self.rest(), "bytes are left over")

    def unsigned(self, width: int) -> int:
        return int.from_bytes(self.take(width), "little")

    def u8(self) -> int:
        return self.unsigned(1)

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.u8()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise FormatError("a varint is longer than 10 bytes")

    def svarint(self) -> np.int64:
        word = self.varint()
        return wrap((word >> 1) ^ -(word & 1))

    def sized(self) -> bytes:
        """A varint length, and that many bytes."""
        return self.take(self.varint())

    def choose(self, kind: str, names: tuple[str, ...], number: int) -> str:
        """The name that a tag stands for."""
        require(number < len(names), f"written by a newer version: unknown {kind} {number}")
        self.seen.add(f"{kind} {names[number]}")
        return names[number]

    def byte_stream(self, n: int) -> bytes:
        """`bytes(n)`."""
        match self.choose("codec", CODECS, self.u8()):
            case "stored":
                content = self.take(n)
            case "zstd":
                content = unzstd(self.sized())
            case _:
                content = unlzma2(self.sized(), n)
        require(len(content) == n, "a byte stream has the wrong length")
        return content

    def ints(self, n: int, depth: int = 0) -> Ints:
        """`ints(n)`, inside `depth` delta and sparse streams."""
        if n == 0:
            return np.zeros(0, np.int64)
        require(depth <= MAX_ENCLOSING_STREAMS, "streams are nested too deeply")
        packer = self.choose("packer", PACKERS, self.u8())
        first = self.svarint()
        match packer:
            case "constant":
                return np.full(n, first)
            case "delta":
                return np.cumsum(np.append(first, self.ints(n - 1, depth + 1)))
            case "sparse":
                k = self.varint()
                require(k <= n // 2, "a sparse stream has too many exceptions")
                gaps = self.ints(k, depth + 1)
                values = np.full(n, first)
                values[np.cumsum(gaps + 1) - 1] = self.ints(k, depth + 1)
                return values
            case _:
                step = wrap(self.varint())
                return first + step * self._words(packer, n)

    def _words(self, packer: str, n: int) -> Ints:
        size = self.u8()
        require(size in WORD_SIZES[packer], f"{packer} words cannot have size {size}")
        self.seen.add(f"packer {packer} {size}")
        if packer == "pco":
            words = standalone.simple_decompress(self.sized())
            require(words.dtype == f"u{size}" and len(words) == n, "wrong words in a pco file")
            return np.asarray(words).astype(np.int64)
        if packer == "bit-packed":
            packed = self._octets((n * size + 7) // 8)
            fields = (packed[:, None] >> np.arange(0, 8, size)) & ((1 << size) - 1)
            return fields.ravel()[:n].astype(np.int64)
        padded = np.zeros((n, 8), np.uint8)
        if packer == "planes":
            for plane in range(size):
                padded[:, plane] = self._octets(n)
        else:
            padded[:, :size] = self._octets(n * size).reshape(n, size)
        return padded.view(np.int64).ravel()

    def _octets(self, n: int) -> NDArray[np.uint8]:
        return np.frombuffer(self.byte_stream(n), np.uint8)
