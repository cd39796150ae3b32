"""The files that an archive was made from: the section "Spelling"."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from format2.schema import UNITS, Json
from format2.streams import Cursor, require
from format2.styles import Moment, print_value

IS_UNPACKED = 1
#: Python's nearest to the Encoding Standard's. A source's digest shows where they differ.
CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}


@dataclass
class Recipe:
    encoding: int
    encoding_text: str
    head: bytes
    tail: bytes
    #: That of the text inside a compressed source.
    sha256: str | None

    def encode(self, text: bytes) -> bytes:
        match self.encoding:
            case 0:
                return text
            case 1 | 2:
                return text.decode().encode("utf-16-le" if self.encoding == 1 else "utf-16-be")
            case 3:
                characters = "".join(map(chr, range(128))) + self.encoding_text
                return bytes(map(characters.index, text.decode()))
        return text.decode().encode(CODECS.get(self.encoding_text, self.encoding_text))


@dataclass
class Row:
    source: int
    place: int
    template: Json
    literals: bytes
    values: tuple[object, ...]


def read_recipes(sealed: Cursor) -> Iterator[tuple[int, Recipe]]:
    cursor = Cursor(sealed.byte_stream(sealed.varint()))
    sealed.finish()
    while cursor.position < len(cursor.data):
        source, sha256 = cursor.varint(), None
        if cursor.u8() & IS_UNPACKED:
            cursor.varint()
            sha256 = cursor.take(32).hex()
        encoding, text = cursor.u8(), cursor.sized().decode()
        yield source, Recipe(encoding, text, cursor.sized(), cursor.sized(), sha256)


def read_rows(sealed: Cursor, first_row: int, columns: Sequence[pa.Array]) -> Iterator[Row]:
    """Those of one chunk that have a source."""
    require(sealed.varint() == first_row, "a spelling is of other rows")
    sources = sealed.ints(len(columns[0]))
    spelt = np.flatnonzero(sources >= 0)
    places, numbers, lengths = (sealed.ints(len(spelt)) for _ in range(3))
    template_lengths = sealed.ints(int(numbers.max()) + 1)
    text, literals = (
        Cursor(sealed.byte_stream(int(it.sum()))) for it in (template_lengths, lengths)
    )
    sealed.finish()
    templates = [json.loads(text.take(int(length))) for length in template_lengths]
    values = list(zip(*map(_values, columns), strict=True))
    for row, place, number, length in zip(spelt, places, numbers, lengths, strict=True):
        own = literals.take(int(length))
        yield Row(int(sources[row]), int(place), templates[number], own, values[row])


def print_source(recipe: Recipe, rows: Sequence[Row]) -> bytes:
    pieces = [recipe.head]
    for count, row in enumerate(sorted(rows, key=lambda row: row.place)):
        if count:
            pieces.append(recipe.encode(row.template.get("lead", "").encode()))
        shape, literals = row.template["row"], Cursor(row.literals)
        text = _print(shape, row.values, literals)
        literals.finish()
        pieces.append(text if shape == "bytes" else recipe.encode(text))
    return b"".join([*pieces, recipe.tail])


def _print(shape: Json | str, value: Any, literals: Cursor) -> bytes:
    if isinstance(shape, str):
        return literals.sized()
    if styles := shape.get("value"):
        return print_value(styles[literals.u8() if len(styles) > 1 else 0], value, literals)
    if value is None:
        return b"null"
    if own := shape.get("list"):
        parts = [_print(own["item"], item, literals) for item in value]
    else:
        own = shape["record"]
        parts = [
            member.get("label", "").encode() + _print(member["as"], value[member["at"]], literals)
            for member in own["members"]
            if not (member.get("optional") and value[member["at"]] is None)
        ]
    before, between, after, alone = (str(it).encode() for it in own.get("marks", [""] * 4))
    return before + between.join(parts) + after if parts else alone


def _values(array: pa.Array) -> list[object]:
    """With a tuple for a struct, and floats that know their width."""
    kind, types = array.type, pa.types
    values: Sequence[object]
    if types.is_dictionary(kind):
        return _values(array.dictionary_decode())
    if types.is_struct(kind):
        fields = [_values(field) for field in array.flatten()]
        values = [tuple(field[row] for field in fields) for row in range(len(array))]
    elif types.is_map(kind) or types.is_list(kind) or types.is_large_list(kind):
        items, ends = _values(array.values), array.offsets.to_pylist()
        values = [items[ends[row] : ends[row + 1]] for row in range(len(array))]
    elif types.is_floating(kind):
        values = list(array.to_numpy(zero_copy_only=False))
    elif types.is_date(kind) or types.is_time(kind) or types.is_timestamp(kind):
        unit = "ms" if types.is_date(kind) else kind.unit
        tick = 86_400 * 10**9 if types.is_date32(kind) else 1000 ** (3 - UNITS.index(unit))
        ticks = array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
        values = [Moment((it or 0) * tick) for it in ticks]
    else:
        values = [it.encode() if isinstance(it, str) else it for it in array.to_pylist()]
    are_valid = array.is_valid().to_pylist()
    return [value if is_valid else None for value, is_valid in zip(values, are_valid, strict=True)]
