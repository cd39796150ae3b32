"""The reference reader's parity against the program's, on a file too large to keep."""

import random

import pyarrow as pa
import pytest

from format2.parity import Span, restore
from format2.streams import FormatError
from make_golden import write_arrow
from reference_reader import read_archive, read_file


def test_a_burst_across_stripes_is_undone_up_to_the_limit(run, tmp_path):
    noise = random.Random(1)
    table = pa.table({"noise": [noise.randbytes(1000) for _ in range(1999)]})
    source, archive = tmp_path / "source.arrow", tmp_path / "t.permafrost"
    write_arrow(table, source)
    run("freeze", source, "-o", archive, "--level", 1)
    data = archive.read_bytes()
    (span,) = (Span(**numbers) for numbers in read_archive(data).index["spans"])
    assert span.stripes == 3
    assert span.n % span.stripes, "the last column must be short, to test how parity is dealt"

    limit = span.stripes * span.rows * span.shard
    assert restore(bytes(limit) + data[limit:-100]) == data
    archive.write_bytes(bytes(limit) + data[limit:])
    assert read_file(archive).table() == table
    archive.write_bytes(bytes(limit + 8) + data[limit + 8 :])
    with pytest.raises(FormatError):
        read_file(archive)
