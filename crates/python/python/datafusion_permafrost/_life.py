"""Checking, mending and keeping archives. Each returns what its command prints with `--json`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, Literal

from . import _native, _options, _sqlite
from ._errors import warn
from ._options import Path, flag, location, location_or_database, locations, optional_location

Report = dict[str, Any]


def audit(path: Path, *, key_file: Path | None = None) -> Report:
    """What the header and the index say. No rows are read."""
    report = json.loads(_native.audit(location(path), optional_location(key_file, "key_file")))
    columns = report["col_predictors"].items()
    # The further keys of permafrost-framework.
    return {
        **report,
        **_options.UNUSED_KEYS,
        "stored_schema": {name: column["type"] for name, column in columns},
        "lossy_columns": {name: it["error_bound"] for name, it in columns if it["lossy"]},
        **{"kms": "", "key_id": "", "edek_size": 0, "schema": None, "schema_version": None},
    }


def verify(
    path: Path, *, deep: bool = False, expected_digest: str | None = None, **options: Any
) -> list[Report]:
    """Check every byte, or with `deep` every value too. Each file's report has `ok`."""
    if not isinstance(expected_digest, str | None):
        raise TypeError("expected_digest must be text")
    native = _options.native(options, _options.READ)
    return list(
        json.loads(_native.verify(location(path), flag(deep, "deep"), expected_digest, native))
    )


def repair(
    path: Path,
    *,
    output: Path | None = None,
    copies: Path | Sequence[Path] = (),
    overwrite: bool = False,
) -> list[Report]:
    """Restore the bytes of each damaged file from its parity, and from `copies` of it."""
    target, others = optional_location(output, "output"), locations(copies, "copies")
    return list(
        json.loads(_native.repair(location(path), target, others, flag(overwrite, "overwrite")))
    )


def salvage(
    path: Path, output: Path, *, keep_partial: bool = False, overwrite: bool = False, **options: Any
) -> Report:
    """Write the rows that are intact to a new archive."""
    flags = flag(keep_partial, "keep_partial"), flag(overwrite, "overwrite")
    native = _options.native(options, _options.READ)
    return dict(
        json.loads(_native.salvage(location(path), location(output, "output"), *flags, native))
    )


def add(
    inputs: Path | Sequence[Path],
    to: Path,
    *,
    replace: bool = False,
    force: bool = False,
    same_content: Literal["add", "skip"] | None = None,
    source_name: str | None = None,
    delete_source: bool = False,
    **options: Any,
) -> Report:
    """Freeze files, or rows of a database, into a folder. Write and input options are keywords."""
    native = _options.for_writing(options, (*_options.WRITE, *_options.INPUT))
    flags = flag(replace, "replace"), flag(force, "force"), flag(delete_source, "delete_source")
    paths = _options.inputs(inputs, "inputs")
    call = _sqlite.kept_apart(_native.add, paths, options)
    text = call(paths, location(to, "to"), flags, same_content, source_name, native)
    report = dict(json.loads(text))
    for warning in (report.get("input") or {}).get("warnings", []):
        warn(warning)
    return report


def check(
    files: Path | Sequence[Path], archive: Path, *, values: bool = False, **options: Any
) -> list[Report]:
    """Say of each file whether `archive` holds it. Only a file whose report has `ok` can go."""
    native, accepts = _options.native(options, _options.READ), flag(values, "values")
    paths = _options.inputs(files, "files")
    call = _sqlite.kept_apart(_native.check, paths, options)
    text = call(paths, location(archive, "archive"), accepts, native)
    return list(json.loads(text))


def extract(
    path: Path,
    output: Path = ".",
    *,
    source: str | Sequence[str] = (),
    overwrite: bool = False,
    **options: Any,
) -> list[Report]:
    """Write the files that it was made from into the folder `output`. Each report has `exact`."""
    native, names = _options.native(options, _options.READ), locations(source, "source")
    places = location(path), location(output, "output")
    text = _native.extract(*places, names, flag(overwrite, "overwrite"), native)
    reports = list(json.loads(text))
    for report in reports:
        if not report["exact"]:
            warn(f"{report['name']}: {report['reason']}")
    return reports


def diff(left: Path, right: Path, *, by: str | Sequence[str] = (), **options: Any) -> Report:
    """Compare the rows of two files or archives. `by` names the columns that identify a row."""
    native, names = _options.native(options, (*_options.READ, *_options.INPUT)), _options.listed(by)
    sides = location_or_database(left, "left"), location_or_database(right, "right")
    call = _sqlite.kept_apart(_native.diff, sides, options)
    return dict(json.loads(call(*sides, [str(name) for name in names], native)))


def compact(folder: Path, *, key_file: Path | None = None) -> Report:
    """Merge a folder's small files."""
    return dict(
        json.loads(
            _native.compact(location(folder, "folder"), optional_location(key_file, "key_file"))
        )
    )


def prune(folder: Path, *, delete: bool = False, key_file: Path | None = None) -> Report:
    """List a folder's expired files, and with `delete` remove them."""
    key = optional_location(key_file, "key_file")
    return dict(json.loads(_native.prune(location(folder, "folder"), flag(delete, "delete"), key)))


def retrieve(
    folder: Path,
    *,
    where: str | None = None,
    days: int = 7,
    tier: Literal["bulk", "standard", "expedited"] = "bulk",
    yes: bool = False,
    wait: bool = False,
    **options: Any,
) -> Report:
    """List the files that may hold such rows, and with `yes` have the cold ones restored."""
    native, flags = _options.native(options, _options.READ), (flag(yes, "yes"), flag(wait, "wait"))
    text = _native.retrieve(location(folder, "folder"), where, (max(days, 0), tier), flags, native)
    return dict(json.loads(text))
