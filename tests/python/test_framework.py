"""Format 1, in both directions, against the real permafrost-framework package."""

import datetime as dt
from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd
import permafrost as package
import pyarrow as pa
import pytest

from make_golden import FOLDER, write_arrow

ROWS = 300
KEY = bytes(range(32))


def sales(first_id=0, rows=ROWS):
    rng = np.random.default_rng(first_id)
    ids = np.arange(first_id, first_id + rows)
    return pd.DataFrame(
        {
            "id": ids,
            "moment": pd.to_datetime(1_600_000_000 + ids * 400_003, unit="s"),
            "year": 2020 + ids // 80,
            "region": rng.choice(["Sul", "us-east", "São Paulo", ""], rows),
            "price": rng.integers(-5000, 50_000, rows) / 100,
            "latitude": rng.uniform(-90, 90, rows),
            "paid": rng.random(rows) < 0.5,
            "note": [f"nota nº {number}, 雪" for number in ids],
            "event": [f'{{"id": {number}, "tags": ["é", null]}}' for number in ids],
        }
    )


def columns_of(frame):
    return {name: frame[name].tolist() for name in frame.columns}


def as_package_returns(table):
    """The package gives booleans, dates and decimals as text."""

    def convert(value):
        return str(value) if type(value) in (bool, dt.date, Decimal) else value

    return {name: list(map(convert, values)) for name, values in table.to_pydict().items()}


@pytest.fixture
def archive(tmp_path):
    return str(tmp_path / "table.permafrost")


@pytest.fixture
def assert_we_agree(run, archive, tmp_path):
    """Both programs read the same values from the archive."""

    def check(rows, *options, key=None):
        output = tmp_path / "ours.arrow"
        run("unfreeze", archive, output, *options)
        ours = pa.ipc.open_file(output.read_bytes()).read_all()
        theirs = package.unfreeze(archive, key=key)
        assert ours.num_rows == rows
        assert ours.column_names == list(theirs.columns)
        assert as_package_returns(ours) == columns_of(theirs)

    return check


@pytest.fixture
def freeze(run, archive, tmp_path):
    """Write the archive with our program."""

    def write(table, *options):
        source = tmp_path / "source.arrow"
        write_arrow(table, source)
        run("freeze", source, archive, "--format-version", 1, "--level", 1, *options)

    return write


class TestThePackageWrites:
    @pytest.mark.parametrize(
        "options",
        [
            {"codec": package.CODEC_LZMA2},
            {"codec": package.CODEC_ZSTD},
            {"codec": package.CODEC_NONE},
            {"per_column_codec": {"note": package.CODEC_LZMA2, "id": package.CODEC_NONE}},
            {"codec": package.CODEC_ZSTD, "partition_by": "year"},
            {"codec": package.CODEC_ZSTD, "partition_by": ["year", "region"]},
            {"codec": package.CODEC_ZSTD, "quant": package.QUANT_HIGH},
            {"codec": package.CODEC_ZSTD, "quant": package.QUANT_MEDIUM},
            {"codec": package.CODEC_ZSTD, "quant": package.QUANT_LOW},
        ],
        ids=str,
    )
    def test_frozen(self, archive, assert_we_agree, options):
        package.freeze(sales(), archive, chunk_rows=110, **options)
        assert_we_agree(ROWS)

    def test_streamed(self, archive, assert_we_agree):
        blocks = [sales(), sales(ROWS, 7), sales(ROWS + 7, 50)]
        package.freeze_stream(iter(blocks), archive, codec=package.CODEC_ZSTD, partition_by="year")
        assert_we_agree(ROWS + 57)

    def test_appended(self, archive, assert_we_agree):
        package.freeze(sales(), archive, codec=package.CODEC_ZSTD, partition_by="year")
        package.freeze_append(archive, sales(ROWS))
        assert_we_agree(2 * ROWS)

    def test_encrypted_with_a_key_file(self, archive, assert_we_agree, tmp_path):
        package.freeze(sales(), archive, codec=package.CODEC_ZSTD, chunk_rows=110, key=KEY)
        assert package.audit(archive)["encrypted"]
        key_file = tmp_path / "key"
        key_file.write_text(KEY.hex())
        assert_we_agree(ROWS, "--key-file", key_file, key=KEY)

    def test_encrypted_with_a_key_in_the_environment(self, archive, assert_we_agree, monkeypatch):
        monkeypatch.setenv("PERMAFROST_KEY", KEY.hex())
        package.freeze(sales(), archive)
        assert package.audit(archive)["encrypted"]
        assert_we_agree(ROWS)

    def test_empty(self, archive, assert_we_agree):
        package.freeze(sales().head(0), archive)
        assert_we_agree(0)


def every_kind():
    rng = np.random.default_rng(1)
    row = np.arange(ROWS)
    return pa.table(
        {
            "int8": rng.integers(-128, 128, ROWS, np.int8),
            "uint16": rng.integers(0, 2**16, ROWS, np.uint16),
            "int64": rng.integers(-(2**30), 2**30, ROWS),
            "cents": rng.integers(-(10**6), 10**6, ROWS) / 100,
            "millionths": rng.integers(-(10**8), 10**8, ROWS) / 10**6,
            "float32": (rng.integers(-999, 999, ROWS) / 4).astype(np.float32),
            "seconds": pa.array(rng.integers(-(10**9), 4 * 10**9, ROWS), pa.timestamp("s")),
            "nanoseconds": pa.array(row * 10**15, pa.timestamp("ns")),
            "flag": rng.random(ROWS) < 0.5,
            "day": pa.array(row * 37 - 999, pa.int32()).cast(pa.date32()),
            "amount": [Decimal(int(cents)).scaleb(-2) for cents in row * 1001 - 5000],
            "category": rng.choice(["Sul", "us-east", "永久凍土", ""], ROWS),
            "dictionary": pa.array(rng.choice(["b", "a"], ROWS)).dictionary_encode(),
            "text": [f'line {number}\n"é", 🧊' for number in row],
        }
    )


PARTITION_VALUES = {
    "years": list(range(2019, 2025)),
    "months": list(range(1, 13)),
    "negative": [-100, -20, -9, -1, 0, 3, 25],
    "text": ["Centro", "Nordeste", "Norte", "Sul", "São Paulo", "sul"],
    "hyphens": ["Centro-Oeste", "a", "a-b", "eu-west-1", "us", "us-east", "z-a"],
    "dates": [dt.date(2023, 12, 30) + dt.timedelta(days) for days in (0, 1, 2, 11, 40, 400)],
}


class TestWeWrite:
    @pytest.mark.parametrize("codec", ["zstd", "lzma2"])
    def test_values_and_audit(self, archive, freeze, assert_we_agree, codec):
        table = every_kind()
        freeze(table, "-c", codec, "--chunk-rows", 128, "--comment", "coração")
        assert columns_of(package.unfreeze(archive, verify=True)) == as_package_returns(table)
        assert_we_agree(ROWS)

        audit = package.audit(archive)
        assert audit["codec"] == codec
        assert audit["columns"] == table.column_names
        assert (audit["orig_rows"], audit["n_chunks"], audit["comment"]) == (ROWS, 3, "coração")

    def test_empty(self, archive, freeze):
        table = every_kind().slice(0, 0)
        freeze(table)
        assert columns_of(package.unfreeze(archive)) == as_package_returns(table)
        assert package.audit(archive)["orig_rows"] == 0

    @pytest.mark.parametrize("chunk_rows", [5, 25, 1000])
    @pytest.mark.parametrize(
        ("kind", "predictor"),
        [(kind, None) for kind in PARTITION_VALUES]
        + [(kind, "raw_text") for kind in ("text", "hyphens", "dates")],
    )
    def test_its_filter_finds_every_row(self, archive, freeze, kind, predictor, chunk_rows):
        """Keys fill several chunks, share them with neighbours, or all lie in one."""
        values = PARTITION_VALUES[kind]
        keys = [values[n % len(values)] for n in np.random.default_rng(3).permutation(72)]
        table = pa.table({"id": range(len(keys)), "key": keys})
        forced = ["--predictor", f"key={predictor}"] if predictor else []
        freeze(table, "-p", "key", "--chunk-rows", chunk_rows, *forced)
        # The package cannot filter categories by range, whoever wrote them: see the next test.
        takes_ranges = predictor == "raw_text" or isinstance(values[0], int)
        stored = as_package_returns(table)["key"]
        distinct = sorted(set(stored))

        def check(condition, wanted):
            found = package.unfreeze(archive, filter={"key": condition})
            expected = [row for row, key in enumerate(stored) if key in wanted]
            assert sorted(found["id"]) == expected, condition

        for value in distinct:
            check(value, [value])
        for low, high in combinations(distinct, 2):
            check([low, high], [low, high])
            if takes_ranges:
                check((low, high), [value for value in distinct if low <= value <= high])

    def test_its_range_filter_fails_on_its_own_categories(self, archive):
        package.freeze(sales(), archive, codec=package.CODEC_ZSTD, partition_by="region")
        with pytest.raises(TypeError, match="Unordered Categoricals"):
            package.unfreeze(archive, filter={"region": ("Sul", "us-east")})

    def test_years_have_keys_that_it_prunes_by(self, archive, freeze):
        freeze(pa.table({"year": [2021, 2020] * 10}), "-p", "year", "--chunk-rows", 10)
        assert package.audit(archive)["partition_keys"] == ["2020", "2021"]


@pytest.mark.parametrize(
    "read",
    [package.unfreeze, package.audit, lambda path: package.unfreeze(path, verify=False)],
    ids=["unfreeze", "audit", "unverified"],
)
def test_the_package_rejects_format_2(read):
    with pytest.raises(ValueError, match=r"(?i)magic"):
        read(str(FOLDER / "partitioned.permafrost"))
