"""One column of one chunk: the sections "Blocks" and "Nodes"."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from format2.lanes import read_lane
from format2.streams import Cursor, FormatError, Ints, require
from format2.text import LAYOUTS, Lane, Text

Mask = NDArray[np.bool_]

FORMS = ("integers", "scaled", "dictionary", "bytes", "wide", "nested")
MAX_NEEDED_BLOCKS = 3
POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])
OFFSET_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
VIEW_TEXT = (pa.string_view(), pa.binary_view())


class Block:
    """A block whose start has been read; `decode` reads the rest."""

    def __init__(self, data: bytes) -> None:
        self.cursor = Cursor(data)
        self.decoded_length = self.cursor.varint()
        self.references = [self.cursor.varint() for _ in range(self.cursor.varint())]
        #: The decoded length as counted while decoding.
        self.counted_length = 0
        #: What this block provides to those that refer to it.
        self.lane: Ints | None = None
        self.values: pa.Array | None = None

    def decode(self, kind: pa.DataType, rows: int, references: list[Block]) -> None:
        self.values, self.lane = self._node_and_lane(kind, rows, references)
        self.cursor.finish()
        self.values.validate(full=True)

    def _node(self, kind: pa.DataType, n: int) -> pa.Array:
        return self._node_and_lane(kind, n, [])[0]

    def _node_and_lane(
        self, kind: pa.DataType, n: int, references: list[Block]
    ) -> tuple[pa.Array, Ints | None]:
        cursor = self.cursor
        self.counted_length += n * _counted_width(kind)
        valid = self._validity(n)
        m = int(valid.sum())

        def lane() -> Ints:
            operands = [other.lane[valid] for other in references if other.lane is not None]
            require(len(operands) == len(references), "a referenced column has no lane")
            return _spread(read_lane(cursor, m, operands), valid)

        match cursor.choose("form", FORMS, cursor.u8()):
            case "integers":
                integers = lane()
                return _fixed_width(kind, integers, valid), integers
            case "scaled":
                widened = cursor.u8()
                exponents = _spread(cursor.ints(m), valid)
                corrections = _spread(cursor.ints(m), valid)
                integers = lane()
                self._note_scaling(widened, exponents[valid], corrections)
                bits = _scale(kind, integers, exponents, widened) + corrections
                return _fixed_width(kind, bits, valid), integers
            case "dictionary":
                d = cursor.varint()
                require(d <= m, "a dictionary has more entries than rows")
                entries = self._node(kind.value_type if pa.types.is_dictionary(kind) else kind, d)
                positions = lane()
                return self._expand(kind, entries, positions, valid), positions
            case "bytes":
                return _text(kind, self._byte_strings(valid, references), valid), None
            case "wide":
                limbs = [_spread(cursor.ints(m), valid) for _ in range(kind.byte_width // 8)]
                return _array(kind, valid, [np.stack(limbs, axis=1)]), None
            case _:
                return self._nested(kind, valid), None

    def _validity(self, n: int) -> Mask:
        runs = self.cursor.varint()
        valid = np.ones(n, np.bool_)
        end = 0
        for gap, length in zip(self.cursor.ints(runs), self.cursor.ints(runs), strict=True):
            self.cursor.seen.add("nulls")
            start = end + int(gap)
            end = start + int(length)
            require(gap >= 0 and start <= end <= n, "a run of nulls is out of range")
            valid[start:end] = False
        return valid

    def _note_scaling(self, widened: int, exponents: Ints, corrections: Ints) -> None:
        used = {
            "widened": widened,
            "per-row exponents": len(np.unique(exponents)) > 1,
            "negative exponents": (exponents < 0).any(),
            "corrections": corrections.any(),
        }
        self.cursor.seen.update(name for name, present in used.items() if present)

    def _expand(
        self, kind: pa.DataType, entries: pa.Array, positions: Ints, valid: Mask
    ) -> pa.Array:
        used = positions[valid]
        require(((used >= 0) & (used < len(entries))).all(), "a position is out of range")
        if pa.types.is_dictionary(kind):
            keys = _fixed_width(kind.index_type, positions, valid)
            return pa.DictionaryArray.from_arrays(keys, entries, ordered=kind.ordered)
        require(entries.null_count == 0, "a dictionary entry is null")
        if kind not in OFFSET_TEXT + VIEW_TEXT:
            return entries.take(pa.array(positions, mask=~valid))
        strings = entries.cast(pa.large_binary()).to_pylist()
        values = [strings[position] for position in used]
        if kind in OFFSET_TEXT:
            self.counted_length += sum(map(len, values))
        return _text(kind, values, valid)

    def _byte_strings(self, valid: Mask, references: list[Block]) -> list[bytes]:
        text, m = Text(self.cursor), int(valid.sum())
        match layout := self.cursor.choose("layout", LAYOUTS, self.cursor.u8()):
            case "front coding":
                values = text.front_coded(m)
            case "templates":
                values = text.templated(m, self._tables)
            case "copy":
                require(len(references) == 1, "a copy has no one source")
                rows = _binary(references[0].values)
                sources = [rows[row] or b"" for row in np.flatnonzero(valid)]
                values = text.copied(sources, lambda: _binary(self._node(pa.binary(), m)))
            case _:
                values = text.plain(m, layout)
        self.counted_length += text.counted_length
        return values

    def _tables(self) -> list[Lane]:
        cursor, lanes = self.cursor, list[Lane]()
        for _ in range(cursor.varint()):
            rows, kinds, stored = cursor.varint(), [], []
            for _ in range(cursor.varint()):
                kinds.append(pa.binary_view() if cursor.varint() else pa.int64())
                stored.append(cursor.sized())
            for block in decode_blocks(stored, kinds, rows):
                self.counted_length += block.decoded_length
                cursor.seen |= block.cursor.seen
                lanes.append(filter(lambda value: value is not None, block.rows()))
        return lanes

    def rows(self) -> list[Any]:
        return [] if self.values is None else list(self.values.to_pylist())

    def _nested(self, kind: pa.DataType, valid: Mask) -> pa.Array:
        cursor, n, types = self.cursor, len(valid), pa.types
        if types.is_null(kind):
            return pa.nulls(n)
        if types.is_struct(kind):
            return _array(kind, valid, [], [self._node(field.type, n) for field in kind])
        if types.is_fixed_size_list(kind):
            return _array(kind, valid, [], [self._node(kind.value_type, n * kind.list_size)])
        if types.is_union(kind):
            return self._union(kind, n)
        if types.is_run_end_encoded(kind):
            ends = np.cumsum(cursor.ints(cursor.varint()))
            children = [pa.array(ends, kind.run_end_type), self._node(kind.value_type, len(ends))]
            return pa.Array.from_buffers(kind, n, [None], children=children)
        if not types.is_nested(kind):
            raise FormatError(f"{kind} cannot have the nested form")

        large = types.is_large_list(kind) or types.is_large_list_view(kind)
        width = np.int64 if large else np.int32
        lengths = _spread(cursor.ints(int(valid.sum())), valid)
        offsets = np.append(0, np.cumsum(lengths))
        items = self._node(kind.field(0).type, int(offsets[-1]))
        is_view = types.is_list_view(kind) or types.is_large_list_view(kind)
        buffers = [offsets[:-1], lengths] if is_view else [offsets]
        return _array(kind, valid, [buffer.astype(width) for buffer in buffers], [items])

    def _union(self, kind: pa.DataType, n: int) -> pa.Array:
        ids = self.cursor.ints(n)
        buffers = [None, pa.py_buffer(ids.astype(np.int8))]
        if kind.mode == "sparse":
            children = [self._node(field.type, n) for field in kind]
        else:
            children = []
            offsets = np.zeros(n, np.int32)
            for field, code in zip(kind, kind.type_codes, strict=True):
                rows = np.flatnonzero(ids == code)
                offsets[rows] = np.arange(len(rows))
                children.append(self._node(field.type, len(rows)))
            buffers.append(pa.py_buffer(offsets))
        return pa.Array.from_buffers(kind, n, buffers, children=children)


def decode_blocks(stored: list[bytes], kinds: list[pa.DataType], rows: int) -> list[Block]:
    """The blocks of a chunk, or of a table within templates."""
    blocks = [Block(block) for block in stored]

    def decode(column: int, waiting: frozenset[int]) -> set[int]:
        """Decode a block after those that it needs, and return their column numbers."""
        require(column < len(blocks) and column not in waiting, "an impossible reference")
        block = blocks[column]
        needed = set(block.references)
        for reference in block.references:
            needed |= decode(reference, waiting | {column})
        require(len(needed) <= MAX_NEEDED_BLOCKS, "a block needs too many others")
        if block.values is None:
            block.decode(kinds[column], rows, [blocks[other] for other in block.references])
        return needed

    for column in range(len(blocks)):
        decode(column, frozenset())
    return blocks


def _binary(values: pa.Array) -> list[bytes]:
    return list(values.cast(pa.large_binary()).to_pylist())


def _counted_width(kind: pa.DataType) -> int:
    """What one row adds to the decoded length."""
    if kind in VIEW_TEXT:
        return 16
    if pa.types.is_interval(kind) or isinstance(kind, pa.FixedSizeBinaryType):  # Decimals too.
        return max(8, int(kind.byte_width))
    return 8


def _spread(values: Ints, valid: Mask) -> Ints:
    """Put one value in each valid row, and 0 in the others."""
    spread = np.zeros(len(valid), np.int64)
    spread[valid] = values
    return spread


def _scale(kind: pa.DataType, integers: Ints, exponents: Ints, widened: int) -> Ints:
    """The bits of the scaled form's floats, before their corrections."""
    require((np.abs(exponents) <= 22).all(), "an exponent is out of range")
    powers = POWERS_OF_TEN[np.abs(exponents)]
    floats: NDArray[np.float64] = np.where(exponents >= 0, integers / powers, integers * powers)
    with np.errstate(over="ignore"):
        narrow = floats.astype(np.float32)
    if kind == pa.float32():
        return narrow.view(np.int32).astype(np.int64)
    return (narrow if widened else floats).astype(np.float64).view(np.int64)


def _bitmap(bits: Mask) -> NDArray[np.uint8]:
    return np.packbits(bits, bitorder="little")


def _array(
    kind: pa.DataType,
    valid: Mask,
    buffers: Sequence[NDArray[Any]],
    children: list[pa.Array] | None = None,
) -> pa.Array:
    wrapped = [pa.py_buffer(buffer.tobytes()) for buffer in (_bitmap(valid), *buffers)]
    return pa.Array.from_buffers(kind, len(valid), wrapped, children=children)


def _fixed_width(kind: pa.DataType, integers: Ints, valid: Mask) -> pa.Array:
    """Truncate or sign-extend integers to a type's width."""
    if pa.types.is_boolean(kind):
        return _array(kind, valid, [_bitmap(integers != 0)])
    if kind.byte_width <= 8:
        return _array(kind, valid, [integers.astype(f"<i{kind.byte_width}")])
    limbs = [integers] + [integers >> 63] * (kind.byte_width // 8 - 1)
    return _array(kind, valid, [np.stack(limbs, axis=1)])


def _text(kind: pa.DataType, values: list[bytes], valid: Mask) -> pa.Array:
    remaining = iter(values)
    return pa.array([next(remaining) if present else None for present in valid], kind)
