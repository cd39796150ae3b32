"""`extract` and `check` in Python, and the reference reader on what they rest on."""

import gzip
import json
import random

import pytest

import datafusion_permafrost as pf
from format2.encryption import secrets_in
from golden_sources import FILES
from make_golden import FOLDER, IDENTITY, SPELT
from reference_reader import read_file

GOLDEN = FOLDER.with_name("spelling")
EVERY_MEMBER = """
    lead bytes value record list marks label optional literal null words mended spaced
    rounded decimals significant whole comma group exponent offset months halves
    quote when escape escaped json ascii padding
"""


def golden(name):
    return read_file(GOLDEN / f"{name}.permafrost", secrets_in(IDENTITY.read_text()))


@pytest.mark.parametrize("name", SPELT)
def test_the_reference_reader_gives_each_golden_source(name):
    source = SPELT[name][0]
    assert golden(name).originals() == {source: (GOLDEN / source).read_bytes()}


def test_the_golden_sources_cover_the_feature():
    archives = [golden(name) for name in SPELT]
    templates = json.dumps([row.template for it in archives for row in it.spelt_rows])
    assert [name for name in EVERY_MEMBER.split() if f'"{name}"' not in templates] == []
    assert {it.encoding for archive in archives for it in archive.recipes.values()} == set(range(5))


def test_the_reference_reader_agrees_on_the_digits_of_any_float(tmp_path):
    rng = random.Random(1)
    floats = [rng.uniform(-1, 1) * 10.0 ** rng.randint(-30, 30) for _ in range(3000)]
    floats += [5e-324, 1.7976931348623157e308, 2.0**-44, 9007199254740992.0, 1e23, 0.3]
    text = "a,b,c\n" + "".join(f"{it!r},{it:.16e},{it / 2:.5E}\n" for it in floats)
    (tmp_path / "x.csv").write_text(text)
    pf.freeze(tmp_path / "x.csv", tmp_path / "x.permafrost", level=1)
    assert read_file(tmp_path / "x.permafrost").originals() == {"x.csv": text.encode()}


def test_files_are_checked_and_come_back(tmp_path):
    exports, archive = tmp_path / "exports", tmp_path / "archive"
    exports.mkdir()
    (exports / "a.csv.gz").write_bytes(gzip.compress(FILES["numbers.csv"]))
    pf.add(exports / "a.csv.gz", archive)
    (exports / "b.csv").write_text("a\n1\n")

    reports = pf.check(exports, archive)
    assert [(it["held"], it["ok"]) for it in reports] == [("bytes", True), ("absent", False)]
    assert pf.extract(archive, tmp_path / "out", source="a.csv")[0]["exact"]
    assert (tmp_path / "out" / "a.csv").read_bytes() == FILES["numbers.csv"]
    with pytest.raises(FileExistsError):
        pf.extract(archive, tmp_path / "out")

    pf.add(exports / "b.csv", tmp_path / "values", originals=False)
    assert not pf.check(exports / "b.csv", tmp_path / "values")[0]["ok"]
    assert pf.check(exports / "b.csv", tmp_path / "values", values=True)[0]["ok"]
    with pytest.warns(pf.PermafrostWarning, match="without its spelling"):
        assert not pf.extract(tmp_path / "values", tmp_path / "out")[0]["exact"]
