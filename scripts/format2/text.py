"""The bytes form: its plain layouts, and the section "Text"."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby

from pcodec import standalone

from format2.streams import CODECS, Cursor, require, unzstd

LAYOUTS = ("terminated", "lengths", "front coding", "templates", "copy")
TEXT_CODECS = (*CODECS, "pieces", "phrases")
KINDS = ("none", "text", "number", "lower hex", "upper hex", "clock", "date", "ipv4")

Lane = Iterator[int | bytes]


class Text:
    """Reads values, and counts what they add to the decoded length."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.counted_length = 0

    def plain(self, m: int, layout: str | None = None) -> list[bytes]:
        cursor = self.cursor
        layout = layout or cursor.choose("layout", LAYOUTS[:2], cursor.u8())
        lengths = cursor.ints(m if layout == "lengths" else 0)
        content = self._stream(cursor.varint())
        self.counted_length += len(content)
        if layout == "terminated":
            *values, tail = content.split(b"\0")
            require(len(values) == m and not tail, "wrong number of terminated values")
            return values
        pieces = Cursor(content)
        values = [pieces.take(length) for length in lengths.tolist()]
        pieces.finish()
        return values

    def _stream(self, t: int) -> bytes:
        cursor = self.cursor
        match cursor.choose("codec", TEXT_CODECS, cursor.u8()):
            case "pieces":
                size = cursor.varint()
                require(1 << 16 <= size <= t, "a piece has the wrong size")
                content = b""
                while len(content) < t:
                    piece = unzstd(cursor.sized(), content)
                    require(
                        len(piece) == min(size, t - len(content)), "a piece has the wrong length"
                    )
                    content += piece
                return content
            case "phrases":
                content = self._phrases()
                require(len(content) == t, "phrases have the wrong length")
                return content
            case _:
                cursor.position -= 1
                return cursor.byte_stream(t)

    def _phrases(self) -> bytes:
        cursor, symbols = self.cursor, [bytes([byte]) for byte in range(256)]
        p = cursor.varint()
        for left, right in zip(cursor.ints(p), cursor.ints(p), strict=True):
            symbols.append(symbols[left] + symbols[right])
            require(len(symbols[-1]) <= 32, "a phrase is too long")
        classes = cursor.ints(256 + p)
        order = sorted(range(256 + p), key=lambda symbol: -classes[symbol])
        k, codes = cursor.varint(), standalone.simple_decompress(cursor.sized())
        require(len(codes) == k, "wrong number of codes")
        return b"".join(symbols[order[code]] for code in codes)

    def front_coded(self, m: int) -> list[bytes]:
        values = [b""]
        for shared, rest in zip(self.cursor.ints(m), self.plain(m), strict=True):
            require(0 <= shared <= len(values[-1]), "a value shares more than there is")
            values.append(values[-1][:shared] + rest)
        self.counted_length += sum(map(len, values))
        return values[1:]

    def copied(self, sources: list[bytes], read_rests: Callable[[], list[bytes]]) -> list[bytes]:
        *shifts, squeezed = self.cursor.ints(257).tolist()
        places = self.cursor.ints(len(sources)).tolist()
        cuts = iter(self.cursor.ints(sum(place != 0 for place in places)).tolist())
        values = read_rests()
        self.counted_length += sum(map(len, values))
        for row, (place, source) in enumerate(zip(places, sources, strict=True)):
            if place:
                self.counted_length += len(source)
                mapped = (byte + shifts[byte] for byte in source if byte + shifts[byte] != -1)
                runs = ([byte] if byte == squeezed else list(run) for byte, run in groupby(mapped))
                respelt = b"".join(map(bytes, runs))
                kept = respelt[: len(respelt) - next(cuts)]
                values[row] = values[row][: place - 1] + kept + values[row][place - 1 :]
        return values

    def templated(self, m: int, read_lanes: Callable[[], list[Lane]]) -> list[bytes]:
        cursor = self.cursor
        t, p = cursor.varint(), cursor.varint()
        literals = self.plain(p)
        kinds, widths, scales, decimals, lanes_of = (cursor.ints(p).tolist() for _ in range(5))
        lengths = cursor.ints(cursor.varint()).tolist()
        listed = iter(cursor.ints(sum(lengths)).tolist())
        templates = [[next(listed) for _ in range(length)] for length in lengths]
        chosen, lanes = cursor.ints(m), read_lanes()
        self.counted_length += t + 64 * p + 8 * (len(lengths) + sum(lengths))

        def printed(piece: int) -> bytes:
            kind = cursor.choose("field", KINDS, kinds[piece])
            value = b"" if kind == "none" else next(lanes[lanes_of[piece]])
            if isinstance(value, int):
                value = _print(kind, value, widths[piece], scales[piece], decimals[piece]).encode()
            return literals[piece] + value

        values = [b"".join(map(printed, templates[template])) for template in chosen]
        require(sum(map(len, values)) == t, "templates have the wrong length")
        return values


def _print(kind: str, v: int, width: int, scale: int, decimals: int) -> str:
    whole, remainder = divmod(abs(v), 10**scale)
    digits = f"{remainder:0{scale}}".rstrip("0").ljust(decimals, "0")
    fraction = f".{digits}" if digits else ""
    match kind:
        case "number":
            return f"{'-' if v < 0 else ''}{whole:0{width}}{fraction}"
        case "clock":
            return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{fraction}"
        case "date":
            return f"{v // 372:04}-{v // 31 % 12 + 1:02}-{v % 31 + 1:02}"
        case "ipv4":
            return ".".join(map(str, v.to_bytes(4, "big")))
        case _:
            return format(v % 2**64, f"0{min(width, 16)}{'x' if kind == 'lower hex' else 'X'}")
