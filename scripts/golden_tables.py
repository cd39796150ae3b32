"""Small, seeded tables, each shaped to make the writer use some part of format 2."""

from __future__ import annotations

from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

ROWS = 60
WORDS = ["", "gelo", "neve", "São Paulo", "永久凍土", "a value too long to fit in a view", "🧊"]
UNITS = ("s", "ms", "us", "ns")
SECONDS_PER_DAY = 86_400


def generator() -> np.random.Generator:
    return np.random.default_rng(2)


def holes(rows: int) -> NDArray[np.bool_]:
    """Which rows are null: single ones, runs, and the last."""
    row = np.arange(rows)
    mask: NDArray[np.bool_] = (row % 29 == 9) | (row % 53 > 49) | (row == rows - 1)
    return mask


def cycle(values: list[Any], kind: pa.DataType) -> pa.Array:
    """The values in turn, with nulls."""
    rows = [None if null else values[row % len(values)] for row, null in enumerate(holes(ROWS))]
    return pa.array(rows, kind)


def from_integers(values: list[int], kind: pa.DataType) -> pa.Array:
    """The values in turn, with nulls, as the bits of any fixed-width type."""
    width = kind.byte_width
    stored = [(value % 256**width).to_bytes(width, "little") for value in values]
    return pa.Array.from_buffers(kind, ROWS, cycle(stored, pa.binary(width)).buffers())


def flat_types() -> pa.Table:
    """Every type without children, with its extreme values and nulls."""
    rng = generator()

    def between(low: int, high: int, kind: pa.DataType, step: int = 1) -> pa.Array:
        inner = [low + int.from_bytes(rng.bytes(32), "little") % (high - low) for _ in range(20)]
        return from_integers([step * value for value in [low, high, 0, 1, *inner]], kind)

    def any_bits(kind: pa.DataType) -> pa.Array:
        half = 2 ** (kind.bit_width - 1)
        return between(-half, half - 1, kind)

    def decimals(kind: pa.DataType) -> pa.Array:
        return between(1 - 10**kind.precision, 10**kind.precision - 1, kind)

    signed = [pa.int8(), pa.int16(), pa.int32(), pa.int64()]
    unsigned = [pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
    blobs = [b"", b"\0", b"\xff\xfe", b"a\0b", bytes(range(20))]
    arrays = [
        pa.nulls(ROWS),
        cycle([True, False, False, True, True], pa.bool_()),
        *map(any_bits, signed),
        *(between(0, 2**kind.bit_width - 1, kind) for kind in unsigned),
        *map(any_bits, [pa.float16(), pa.float32(), pa.float64(), pa.date32()]),
        between(-100_000, 100_000, pa.date64(), step=SECONDS_PER_DAY * 1000),
        between(0, SECONDS_PER_DAY - 1, pa.time32("s")),
        between(0, SECONDS_PER_DAY * 10**3 - 1, pa.time32("ms")),
        between(0, SECONDS_PER_DAY * 10**6 - 1, pa.time64("us")),
        between(0, SECONDS_PER_DAY * 10**9 - 1, pa.time64("ns")),
        *(any_bits(pa.timestamp(unit)) for unit in UNITS),
        between(0, 2 * 10**9, pa.timestamp("s", "America/Sao_Paulo")),
        between(0, 2 * 10**9, pa.timestamp("ns", "+05:30"), step=10**9),
        *(any_bits(pa.duration(unit)) for unit in UNITS),
        any_bits(pa.month_interval()),
        any_bits(pa.day_time_interval()),
        any_bits(pa.month_day_nano_interval()),
        *map(decimals, [pa.decimal32(9, 2), pa.decimal64(18, 0), pa.decimal128(38, 10)]),
        *map(decimals, [pa.decimal256(76, 38), pa.decimal128(10, -3), pa.decimal256(12, 2)]),
        *(cycle(WORDS, kind) for kind in (pa.string(), pa.large_string(), pa.string_view())),
        *(cycle(blobs, kind) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
        any_bits(pa.binary(3)),
        any_bits(pa.binary(16)),
    ]
    return pa.table({str(array.type): array for array in arrays})


def wide_values() -> pa.Table:
    """Repeated numbers that do not fit in a lane, for the dictionary form."""
    return pa.table({"amount": from_integers([10**37, -(10**30), 5], pa.decimal128(38, 4))})


def nested_types() -> pa.Table:
    """Lists, maps and structs, with nulls and empty values at every level."""
    lists = [[1, 2, 3], [], [None], [-(2**31), None, 2**31 - 1], [7]]
    words = [WORDS[:2], [], [None, WORDS[5]], WORDS]
    pairs = [[("a", 1.5), ("b", None)], [], [("z", -0.0)]]
    point = pa.struct([pa.field("x", pa.float64(), False), ("label", pa.string())])
    points = [{"x": 0.25, "label": "north"}, {"x": -1e300, "label": None}]
    deep = pa.list_(pa.struct([("points", pa.list_(point)), ("flag", pa.bool_())]))
    return pa.table(
        {
            "list": cycle(lists, pa.list_(pa.int32())),
            "large_list": cycle(words, pa.large_list(pa.field("word", pa.string()))),
            "list_view": cycle(lists, pa.list_view(pa.int64())),
            "large_list_view": cycle(words, pa.large_list_view(pa.string_view())),
            "fixed_size_list": cycle([[1.5, None], [0.1, 2.0]], pa.list_(pa.float32(), 2)),
            "map": cycle(pairs, pa.map_(pa.string(), pa.float64())),
            "sorted_map": cycle(pairs, pa.map_(pa.string(), pa.float64(), keys_sorted=True)),
            "struct": cycle(points, point),
            "deep": cycle([[{"points": [*points, None], "flag": True}, None, {}], []], deep),
        }
    )


def encoded_types() -> pa.Table:
    """Arrow's own encodings: dictionaries with unused and null values, and runs."""

    def dictionary(key: pa.DataType, values: pa.Array, ordered: bool = False) -> pa.Array:
        return pa.DictionaryArray.from_arrays(cycle([2, 0, 0, 3], key), values, ordered=ordered)

    def runs(end: pa.DataType, values: list[Any]) -> pa.Array:
        return pa.RunEndEncodedArray.from_arrays(pa.array([5, 6, 45, ROWS], end), values)

    return pa.table(
        {
            "words": dictionary(pa.int32(), pa.array(WORDS)),
            "ordered": dictionary(pa.int8(), pa.array(["low", "mid", "high", "top"]), True),
            "numbers": dictionary(pa.uint16(), pa.array([10, -99, None, 2**40])),
            "word_runs": runs(pa.int32(), ["ice", None, "snow", "ice"]),
            "number_runs": runs(pa.int16(), [1.5, 2.5, None, -0.0]),
        }
    )


def unions() -> pa.Table:
    """Both kinds of union, with type ids that are not the children's positions."""
    codes, names = [7, 2], ["number", "word"]
    is_word = np.arange(ROWS) % 3 == 1
    ids = pa.array(np.where(is_word, codes[1], codes[0]), pa.int8())
    offsets = pa.array(np.where(is_word, is_word.cumsum(), (~is_word).cumsum()) - 1, pa.int32())
    children = [cycle([1, -5, 2**50], pa.int64()), cycle(WORDS, pa.string())]
    return pa.table(
        {
            "sparse": pa.UnionArray.from_sparse(ids, children, names, codes),
            "dense": pa.UnionArray.from_dense(ids, offsets, children, names, codes),
        }
    )


def metadata() -> pa.Table:
    """Metadata on the schema, a field and a child; required fields; awkward names."""
    item = pa.field("element", pa.int16(), False, {"PARQUET:field_id": "4"})
    fields = [
        pa.field("id", pa.int64(), False, {"unit": "µm", "empty": ""}),
        pa.field('Preço "médio".R$', pa.float64()),
        pa.field("samples", pa.list_(item)),
    ]
    schema = pa.schema(fields, {"origin": 'a "quoted"\nline', "país": "Brasil"})
    return pa.table([[1, 2, 3], [9.99, None, 0.5], [[1], None, []]], schema=schema)


def floats() -> pa.Table:
    """The variants of the scaled form, and the values that only corrections can hold."""
    rng, rows = generator(), 600
    cents = rng.integers(-99_999, 99_999, rows) / 100
    special64, special32 = cents.copy(), cents.astype(np.float32)
    special64[10:16] = [-0.0, np.inf, -np.inf, 5e-324, float(np.finfo(np.float64).max), 0.1 + 0.2]
    special32[10:15] = [-0.0, np.inf, -np.inf, 1e-45, float(np.finfo(np.float32).max)]
    special64.view(np.uint64)[20:23] = [0x7FF8 << 48, 0xFFF8 << 48 | 0xBEEF, 0x7FF0 << 48 | 1]
    special32.view(np.uint32)[20:23] = [0x7FC00000, 0xFFC0BEEF, 0x7F800001]
    digits, exponents = rng.integers(100, 1000, rows), rng.integers(-15, 10, rows)
    return pa.table(
        {
            "special64": pa.array(special64, mask=holes(rows)),
            "special32": special32,
            "widened": (rng.integers(0, 99_999, rows) / 1000).astype(np.float32).astype(float),
            "scientific": [float(f"{d}e{e}") for d, e in zip(digits, exponents, strict=True)],
            "huge": [float(f"{d}e15") for d in rng.integers(1, 100_000, rows)],
            "walk": rng.integers(-3, 4, rows).cumsum() / 10,
            "noise": rng.normal(size=rows),
            "thirds": rng.integers(0, 5, rows) / 3,
            "zeros": rng.choice([0.0, -0.0], rows),
        }
    )


def text() -> pa.Table:
    """Both layouts of the bytes form, and dictionaries."""
    rng, rows = generator(), 300
    lines = [f"{' '.join(rng.choice(WORDS, 3))} {row}" for row in range(rows)]
    return pa.table(
        {
            "lines": pa.array(lines, mask=holes(rows)),
            "with_zero_bytes": [f"{row}\0{row % 7}\0" for row in range(rows)],
            "views": pa.array([f"row {row}" * (row % 4) for row in range(rows)], pa.string_view()),
            "category": pa.array(rng.choice(WORDS, rows), mask=holes(rows)),
            "constant": ["ice"] * rows,
            "all_empty": [""] * rows,
            "all_null": pa.nulls(rows, pa.string()),
        }
    )


def bounds() -> pa.Table:
    """Pairs of rows whose bounds are cut, cannot be raised, or are missing."""
    top = "\U0010ffff"
    return pa.table(
        {
            "text": [
                "a" * 500,
                "z" * 500,
                "x" + "é" * 300,
                "y" + top * 99,
                top * 99,
                "",
                None,
                None,
            ],
            "binary": [
                b"\0" * 500,
                b"\1" + b"\xff" * 500,
                b"\xff" * 500,
                b"a",
                b"",
                b"b",
                None,
                b"",
            ],
            "float": [0.0, -0.0, np.nan, 1.0, np.nan, np.nan, -np.inf, None],
        }
    )


def packers() -> pa.Table:
    """Unrelated integers of every width, and the shapes of constant, delta and sparse streams."""
    rng, rows = generator(), 256
    widths = (1, 2, 4, 8, 16, 24, 32, 40, 48, 56, 64)
    return pa.table(
        {
            **{f"bits_{bits}": rng.integers(0, 2**bits, rows, np.uint64) for bits in widths},
            "constant": np.full(rows, -7),
            "counter": np.arange(rows) * 3 - 100,
            "squares": np.arange(rows) ** 2,
            "stepped": rng.integers(0, 256, rows) * 3600 - 5,
            "sparse": np.where(rng.random(rows) < 0.03, rng.integers(0, 10**9, rows), 42),
            "wrapping": np.arange(rows) + np.int64(2**63 - 100),
        }
    )


def repeats() -> pa.Table:
    """Phrases of words of every width, which a byte codec finds again."""
    rng = generator()

    def phrases(width: int) -> NDArray[np.uint64]:
        book = rng.integers(0, 256**width, (60, 5), np.uint64)
        return book[rng.integers(0, len(book), 200)].ravel()

    return pa.table({f"bytes_{width}": phrases(width) for width in range(1, 9)})


def skewed() -> pa.Table:
    """Numbers with a long tail, which suit pco."""
    rng, rows = generator(), 2000
    return pa.table(
        {
            f"bits_{bits}": (2 ** (bits * rng.random(rows) ** 4)).astype(np.int64)
            for bits in (15, 31, 62)
        }
    )


def linear() -> pa.Table:
    """Columns that are sums of one, two and three others, with nulls on both sides."""
    rng, rows = generator(), 1000
    a, b, c, d, e, f = rng.integers(-2000, 2000, (6, rows))
    return pa.table(
        {
            "a": pa.array(a, mask=holes(rows)),
            "near_a": pa.array(a + rng.integers(0, 4, rows), mask=np.roll(holes(rows), 1)),
            **{"b": b, "c": c, "b_less_c": b - c},
            **{"d": d, "e": e, "f": f, "blend": (5 * d + 3 * e - 2 * f) // 7 + 1000},
        }
    )


def ranked() -> pa.Table:
    """Sensors that report only some values, unevenly spaced, and follow each other."""
    rng, rows = generator(), 2000
    levels = rng.integers(50, 150, 200).cumsum()
    level = rng.integers(2, len(levels) - 2, rows)
    return pa.table(
        {
            "wind": levels[level] + rng.integers(-60, 60, rows),
            "gust": levels[level + rng.integers(-1, 2, rows)],
            "codes": rng.choice(rng.integers(-(2**60), 2**60, 12), rows),
        }
    )


def products() -> pa.Table:
    """An exact product, a rounded one, and a multiple of a price that is not stored."""
    rng, rows = generator(), 1500
    quantity, price = rng.integers(1, 50, rows), rng.integers(-5000, 50_000, rows)
    rate, amount = rng.integers(1, 999, rows), rng.integers(100, 90_000, rows)
    part, count = rng.integers(0, 40, rows), rng.integers(1, 50, rows)
    return pa.table(
        {
            **{"quantity": quantity, "price": price / 100, "total": quantity * price / 100},
            **{"rate": rate / 1000, "amount": amount / 100},
            "tax": (rate * amount + 500) // 1000 / 100,
            **{"part": part, "count": count * 100},
            "cost": count * rng.integers(1000, 90_000, 40)[part],
        }
    )


def lookups() -> pa.Table:
    """Columns that depend on a key: up to noise, by drifting, or as one of a few choices."""
    rng, rows, keys = generator(), 2000, 40
    key, sensor, route = rng.integers(0, keys, (3, rows))
    drift = rng.integers(0, 10**6, keys)[sensor]
    for number in range(keys):
        drift[sensor == number] += rng.integers(0, 9, (sensor == number).sum()).cumsum()
    return pa.table(
        {
            "key": pa.array(key - 20, mask=holes(rows)),
            "fixed": rng.integers(0, 10**6, keys)[key] + rng.integers(0, 256, rows),
            "sensor": [f"sensor {number}" for number in sensor],
            "latest": drift,
            "route": route,
            "choice": rng.integers(0, 200, (keys, 3))[route, rng.integers(0, 3, rows)],
        }
    )


def chains() -> pa.Table:
    """A lookup by two keys, and references to columns that have references."""
    rng, rows = generator(), 2000
    p, q = rng.integers(-4, 5, (2, rows))
    ordered = rng.integers(0, 4000, rows)
    shipped = ordered + rng.integers(0, 32, rows)
    return pa.table(
        {
            **{"p": p, "q": q, "by_two": rng.integers(0, 12, (9, 9))[p, q]},
            **{"ordered": ordered, "shipped": shipped},
            "received": shipped + rng.integers(0, 4, rows),
        }
    )


def forced_predictors() -> pa.Table:
    """Each column is named after the predictor that is forced on it."""
    rng, rows = generator(), 100
    seconds = 1_600_000_000 + rng.integers(0, 600, rows).cumsum()
    return pa.table(
        {
            "delta_zigzag": rng.integers(-1000, 1000, rows),
            "ts_delta_s": pa.array(seconds * 1000, pa.timestamp("ms")),
            "offset": np.arange(rows),
            "lag1_zigzag": rng.integers(0, 1000, rows) / 100,
            "scaled": np.arange(rows) / 4,
            "float_bits": rng.integers(0, 1000, rows) / 10,
            "category_u8": rng.choice(WORDS, rows),
            "dictionary": rng.integers(0, 5, rows) ** 9,
            "raw_text": rng.choice(WORDS, rows),
        }
    )


def sales() -> pa.Table:
    """Unsorted rows: one large year, several small ones, and null keys."""
    rng, rows = generator(), 400
    years = rng.choice([-5, 9, 10, 2020, 2021], rows, p=[0.02, 0.02, 0.02, 0.7, 0.24])
    regions = rng.choice(["us-east", "Sul", "Norte", ""], rows)
    return pa.table(
        {
            "id": np.arange(rows),
            "year": pa.array(years, pa.int32(), mask=holes(rows)),
            "region": pa.array(regions, mask=np.roll(holes(rows), 5)),
        }
    )


def readings() -> pa.Table:
    """Floats with more digits than any quant level keeps, beside integers that stay exact."""
    rng, rows = generator(), 200
    return pa.table(
        {
            "id": rng.integers(0, 10**12, rows),
            "reading": pa.array(rng.normal(size=rows) * 1000, mask=holes(rows)),
        }
    )


def templates() -> pa.Table:
    """A log with every kind of field, JSON with a log inside it, and ids in a list."""
    rng, rows = generator(), 400

    def line(row: int) -> str:
        address = ".".join(map(str, rng.integers(0, 256, 4)))
        clock = f"{row // 60:02}:{row % 60:02}:{rng.integers(60):02}.{rng.integers(1000):03}"
        start = f"2024-02-{1 + row // 14:02} {clock}"
        if row % 9 == 0:
            return f"{start} WARN disk 0x{rng.integers(1 << 20):X}A at {rng.integers(200):03}%"
        size, user = rng.integers(-999, 9999), rng.choice(WORDS)
        return f"{start} INFO {address} sent {size / 100} of {3 * size} user={user}"

    def event(row: int) -> str:
        delay = "null" if row % 31 == 0 else rng.integers(500)
        return f'{{"id":{7 * row},"delay":{delay},"message":"{line(row)}"}}'

    ids = [[str(UUID(int=row << 96 | int(rng.integers(1 << 62))))] for row in range(rows)]
    return pa.table(
        {
            "log": pa.array([line(row) for row in range(rows)], mask=holes(rows)),
            "event": pa.array([event(row) for row in range(rows)], pa.string_view()),
            "ids": ids,
        }
    )


def names() -> pa.Table:
    """Prose of few words, sorted paths, and slugs that are made from names."""
    rng, rows = generator(), 1500
    letters = list("abcdefghijklmnopqrstuvwxyz")
    words = ["".join(rng.choice(letters, rng.integers(4, 9))) for _ in range(rows)]
    pairs = list(zip(words, reversed(words), strict=True))
    return pa.table(
        {
            "prose": [" ".join(rng.choice(words[:60], 5)) for _ in range(rows)],
            "path": sorted(f"/srv/{word[0]}/{word}" for word in words),
            "name": pa.array([f"The {one}, {other}!" for one, other in pairs], mask=holes(rows)),
            "slug": [f"/wiki/the-{one}-{other}.html" for one, other in pairs],
        }
    )


def large_text() -> pa.Table:
    """Over 2 MiB in a few values, with repeats that reach from one piece into the next."""
    rng = generator()
    return pa.table({"text": [b"".join(rng.bytes(2000) * 45 for _ in range(3)) for _ in range(9)]})


def series() -> pa.Table:
    """A running sum, and a reading that keeps returning to its mean."""
    rng, rows = generator(), 1000
    amounts, readings = rng.integers(-5000, 5000, rows), [0]
    for noise in rng.normal(0, 100, rows - 1):
        readings.append(int(noise - 0.9 * readings[-1]))
    return pa.table(
        {
            "amount": amounts,
            "balance": amounts.cumsum(),
            "reading": pa.array(readings, mask=np.arange(rows) % 200 == 7),
        }
    )
