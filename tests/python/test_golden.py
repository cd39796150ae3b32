"""The reference reader against the golden files of format 2."""

import math
import struct
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from format2.encryption import secrets_in
from format2.lanes import PREDICTIONS
from format2.nodes import FORMS
from format2.parity import restore
from format2.schema import PLAIN_TYPES, TYPE_FACTORIES, UNITS
from format2.streams import PACKERS, WORD_SIZES, FormatError
from format2.text import KINDS, LAYOUTS, TEXT_CODECS
from make_golden import CASES, FOLDER, IDENTITY, KEY
from reference_reader import read_archive

MIN_CUT, MAX_CUT, HAS_NAN = 1, 2, 4
FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
PREDICTORS = (
    *("constant", "delta_zigzag", "ts_delta_s", "offset", "lag1_zigzag", "scaled", "float_bits"),
    *("category_u8", "dictionary", "raw_text", "difference", "product", "lookup", "nested"),
    *("series", "templates", "phrases", "front_coding", "copy"),
)
TYPES = (
    *PLAIN_TYPES,
    *TYPE_FACTORIES,
    *(f"timestamp_{unit}" for unit in UNITS),
    *("map", "struct", "sparse_union", "dense_union", "dictionary", "run_end_encoded"),
)
EVERYTHING = {
    *(f"type {name}" for name in TYPES),
    *(f"form {name}" for name in FORMS),
    *(f"codec {name}" for name in TEXT_CODECS),
    *(f"field {name}" for name in KINDS),
    *(f"packer {name}" for name in PACKERS),
    *(f"packer {name} {size}" for name, sizes in WORD_SIZES.items() for size in sizes),
    *(f"prediction {name}" for name in PREDICTIONS),
    *(f"layout {name}" for name in LAYOUTS),
    *(f"predictor {name}" for name in PREDICTORS),
    *(f"{what} {count}" for what in ("lookup keys", "linear operands") for count in (1, 2, 3)),
    *(f"quant {level}" for level in range(4)),
    *("ranked", "ranked with a prediction", "factored", "reference chain"),
    *("widened", "per-row exponents", "negative exponents", "corrections"),
    *("nulls", "NaN payload", "-0.0", "least int64", "greatest uint64", "zero byte in text"),
    *("cut min", "cut max", "NaN flag", "zone", "field metadata", "schema metadata"),
    *("shared chunk", "NULL key", "no rows", "sort_by", "filters", "encrypted filters"),
}

each_golden = pytest.mark.parametrize("name", CASES)


@cache
def golden(name):
    data = (FOLDER / f"{name}.permafrost").read_bytes()
    return read_archive(data, secrets_in(IDENTITY.read_text()))


def is_text(kind):
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_binary(kind):
    variable = (pa.binary(), pa.large_binary(), pa.binary_view())
    return kind in variable or kind.id == pa.binary(1).id


def exact(array):
    """Python values that are equal only if the rows are: fixed-width values become their bytes."""
    kind, types = array.type, pa.types
    if isinstance(array, pa.ChunkedArray):
        return [value for chunk in array.chunks for value in exact(chunk)]
    if types.is_dictionary(kind):
        return exact(array.dictionary_decode())
    if types.is_run_end_encoded(kind):
        return exact(pc.run_end_decode(array))
    if types.is_union(kind):
        children = {code: exact(array.field(i)) for i, code in enumerate(kind.type_codes)}
        offsets = array.offsets.to_pylist() if kind.mode == "dense" else range(len(array))
        codes = array.type_codes.to_pylist()
        return [(code, children[code][row]) for code, row in zip(codes, offsets, strict=True)]
    if types.is_struct(kind):
        rows = zip(array.is_valid().to_pylist(), *map(exact, array.flatten()), strict=True)
        return [fields if valid else None for valid, *fields in rows]
    if types.is_nested(kind):
        return [exact(row.values) if row.is_valid else None for row in array]
    if is_text(kind) or is_binary(kind):
        return array.cast(pa.large_binary()).to_pylist()
    if types.is_null(kind) or types.is_boolean(kind):
        return array.to_pylist()
    raw = pa.binary(kind.byte_width)
    return pa.Array.from_buffers(raw, len(array), array.buffers(), offset=array.offset).to_pylist()


def index_entries(archive):
    """Every block, with what the index says about it."""
    for number, chunk in enumerate(archive.chunks):
        for block, arrays in zip(chunk, archive.index["columns"], strict=True):
            yield block, {name: array[number] for name, array in arrays.items()}


def value_type(kind):
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def as_float(stored):
    return struct.unpack(FLOAT_CODES[len(stored)], stored)[0]


def true_bounds(kind, values):
    """The least and greatest of some values, as the index writes them when they are not cut."""
    if not values or pa.types.is_nested(kind) or pa.types.is_interval(kind):
        return None, None
    if is_text(kind):
        return min(values).decode(), max(values).decode()
    if is_binary(kind):
        return min(values).hex(), max(values).hex()
    if pa.types.is_floating(kind):
        ordered = sorted(values, key=lambda stored: (as_float(stored), stored[-1] < 0x80))
        return tuple(str(int.from_bytes(ordered[end], "little")) for end in (0, -1))
    if not pa.types.is_boolean(kind):
        signed = not pa.types.is_unsigned_integer(kind)
        values = [int.from_bytes(stored, "little", signed=signed) for stored in values]
    return str(int(min(values))), str(int(max(values)))


def test_every_file_belongs_to_a_case():
    expected = {f"{name}.{suffix}" for name in CASES for suffix in ("permafrost", "arrow")}
    assert {path.name for path in FOLDER.iterdir()} == expected


@each_golden
def test_rows_are_read_bit_for_bit(name):
    actual = golden(name).table()
    expected = pa.ipc.open_file(FOLDER / f"{name}.arrow").read_all()
    assert actual.schema.equals(expected.schema, check_metadata=True)
    for column in expected.column_names:
        assert exact(actual[column]) == exact(expected[column]), column


@each_golden
def test_index_has_the_lengths_and_references_of_the_blocks(name):
    nonce_and_tag = 28 if golden(name).header.keys else 0
    for block, entry in index_entries(golden(name)):
        assert entry["stored"] == len(block.cursor.data) + nonce_and_tag
        assert entry["references"] == block.references
        assert entry["decoded"] == block.decoded_length == block.counted_length, block.values.type


@each_golden
def test_index_counts_logical_nulls(name):
    for block, entry in index_entries(golden(name)):
        values = exact(block.values)
        if pa.types.is_union(block.values.type):
            values = [value for _, value in values]
        assert entry["nulls"] == values.count(None), block.values.type


@each_golden
def test_index_bounds_hold(name):
    for block, entry in index_entries(golden(name)):
        kind = value_type(block.values.type)
        values = [value for value in exact(block.values) if value is not None]
        numbers = [
            v for v in values if not (pa.types.is_floating(kind) and math.isnan(as_float(v)))
        ]
        assert bool(entry["flags"] & HAS_NAN) == (len(numbers) < len(values))

        least, greatest = true_bounds(kind, numbers)
        if entry["flags"] & MIN_CUT:
            assert least.startswith(entry["min"])
        else:
            assert entry["min"] == least, kind
        if entry["flags"] & MAX_CUT:
            assert entry["max"] is None or entry["max"] > greatest
        else:
            assert entry["max"] == greatest, kind


def test_a_flip_in_any_byte_is_noticed():
    data = (FOLDER / "metadata.permafrost").read_bytes()
    for position in range(len(data)):
        damaged = bytearray(data)
        damaged[position] ^= 0x10
        with pytest.raises(FormatError):
            read_archive(bytes(damaged))


def schema_features(fields):
    for field in fields:
        yield f"type {field['type']}"
        yield from present({"zone": field.get("zone"), "field metadata": field.get("metadata")})
        yield from schema_features(field.get("children", []))


def value_features(array):
    values = [value for value in exact(array) if value is not None]
    top_bit = (1 << 63).to_bytes(8, "little")
    if array.type == pa.float64():
        payloads = [value for value in values if math.isnan(as_float(value)) and value[0]]
        return present({"NaN payload": payloads, "-0.0": top_bit in values})
    return present(
        {
            "least int64": array.type == pa.int64() and top_bit in values,
            "greatest uint64": array.type == pa.uint64() and b"\xff" * 8 in values,
            "zero byte in text": is_text(array.type) and any(0 in value for value in values),
        }
    )


def present(conditions):
    return {name for name, holds in conditions.items() if holds}


def features(archive):
    """The members of EVERYTHING that an archive uses."""
    header = archive.header
    found = {f"quant {header.settings['quant']}", *schema_features(header.schema["fields"])}
    found |= present(
        {"schema metadata": header.schema.get("metadata"), "no rows": not archive.chunks}
    )
    filters = "encrypted filters" if header.keys else "filters"
    found |= present(
        {"sort_by": header.settings.get("sort_by"), filters: archive.index.get("filters")}
    )
    for block, entry in index_entries(archive):
        flags = {"cut min": MIN_CUT, "cut max": MAX_CUT, "NaN flag": HAS_NAN}
        found |= present({name: entry["flags"] & flag for name, flag in flags.items()})
        found |= {f"predictor {entry['predictor']}", *block.cursor.seen}
        found |= value_features(block.values)
    for chunk in archive.chunks:
        if any(chunk[other].references for block in chunk for other in block.references):
            found.add("reference chain")
    for column in header.settings["partition_by"][:1]:
        for keys in archive.table()[column].chunks:
            found |= present({"shared chunk": len(keys.unique()) > 1, "NULL key": keys.null_count})
    return found


def test_the_golden_files_cover_the_format():
    covered = set().union(*(features(golden(name)) for name in CASES))
    assert sorted(EVERYTHING - covered) == []


@pytest.mark.parametrize("name", ["parity", "parity_50", "encrypted"])
def test_parity_restores_a_golden_file(name):
    data = (FOLDER / f"{name}.permafrost").read_bytes()
    for position in range(0, len(data), 23):
        damaged = bytearray(data)
        damaged[position] ^= 0x10
        assert restore(bytes(damaged)) == data
    assert restore(bytes(8) + data[8:-200]) == data


def test_a_key_opens_only_the_file_that_is_for_it():
    key = secrets_in(KEY.read_text())
    twice = read_archive((FOLDER / "encrypted_twice.permafrost").read_bytes(), key)
    assert twice.table() == golden("encrypted_twice").table()
    with pytest.raises(FormatError, match="no key fits"):
        read_archive((FOLDER / "encrypted.permafrost").read_bytes(), key)
