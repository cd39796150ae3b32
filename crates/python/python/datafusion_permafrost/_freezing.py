"""Writing an archive."""

from __future__ import annotations

import json
import os
import pathlib
import sys
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from . import _native, _options, _sqlite
from ._errors import NotPermafrostError, PermafrostError, warn
from ._options import CODEC_LZMA2, CODEC_ZSTD, Path
from ._reading import QueryResult

_PROFILES = {"balanced": "zstd", "auto": "zstd", "max_speed": "zstd", "max_compression": "lzma2"}
_UNNAMED_INDEX = "__index_level_0__"


def freeze(
    df: Any,
    path: Path,
    codec: int | str | None = None,
    quant: int | str | None = None,
    chunk_rows: int | None = None,
    partition_by: Any = None,
    comment: str | None = None,
    retention_days: int | None = None,
    key: bytes | str | None = None,
    predictors: Mapping[str, str] | None = None,
    *,
    per_column_codec: Mapping[str, int | str] | None = None,
    codec_profile: str | None = None,
    overwrite: bool | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write an archive, and return what `permafrost freeze --json` prints.

    `df` is a pandas or Polars frame, anything with `__arrow_c_stream__`, an iterable of those, or
    the path of a file. Every write option is a keyword, and for a file every input option.
    """
    target, known = _options.location(path), (*_options.WRITE, "overwrite")
    replaces = _may_replace(target) if overwrite is None else _options.flag(overwrite, "overwrite")
    options |= {
        "codec": _one_codec(per_column_codec, codec_profile) or codec,
        "quant": quant,
        "chunk_rows": chunk_rows,
        "partition_by": partition_by,
        "comment": comment,
        "retention_days": retention_days,
        "key": key,
        "predictors": predictors,
        "overwrite": replaces,
    }
    if (isinstance(df, list | tuple) and df and all(map(_is_path, df))) or _is_path(df):
        native = _options.for_writing(options, (*known, *_options.INPUT))
        inputs = _options.inputs(df, "df")
        text = _sqlite.kept_apart(_native.freeze_files, inputs, options)(inputs, target, native)
    else:
        native = _options.for_writing(options, known)
        order = [(str(name), False) for name in _options.listed(partition_by) if name is not None]
        order += map(_options.sort_key, _options.listed(options.get("sort_by") or []))
        text = _freeze_rows(df, order, target, native)
    report: dict[str, Any] = json.loads(text)
    grouped_by = [str(name) for name in _options.listed(partition_by) if name is not None]
    report |= {"partition_cols": grouped_by, **_options.UNUSED_KEYS}
    for warning in report.get("input", {}).get("warnings", []):
        warn(warning)
    if "PERMAFROST_KEY" in os.environ and not report["recipients"] and "encrypt" not in options:
        warn("PERMAFROST_KEY is set, but the archive is not encrypted; pass encrypt=True")
    return report


def _may_replace(target: str) -> bool:
    """Anything but a file with content that neither is an archive nor is named as one."""
    if target.lower().startswith("file://"):
        target = unquote(target[len("file://") :].removeprefix("localhost"))
    if "://" in target or target.lower().endswith((".permafrost", ".pf")):
        return True
    file = pathlib.Path(target)
    try:
        if file.is_file() and file.stat().st_size:
            _native.audit(target, None)
    except (PermafrostError, OSError) as error:
        return not isinstance(error, NotPermafrostError)
    return True


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _one_codec(by_column: Mapping[str, int | str] | None, profile: str | None) -> str | None:
    """With LZMA2 the writer chooses a codec for each stream, so one option says it all."""
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"codec_profile must be one of {', '.join(_PROFILES)}, not {profile!r}")
    if not isinstance(by_column, Mapping | None):
        raise TypeError("per_column_codec must map columns to codecs")
    wishes = [*(by_column or {}).values(), *([_PROFILES[profile]] if profile else [])]
    if any(wish not in (CODEC_ZSTD, CODEC_LZMA2, "zstd", "lzma2") for wish in wishes):
        raise ValueError("per_column_codec can name only zstd and lzma2")
    return "lzma2" if {CODEC_LZMA2, "lzma2"} & set(wishes) else "zstd" if wishes else None


def _is_of(value: object, module: str, name: str) -> bool:
    """Without importing a module that the caller has not."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _freeze_rows(
    rows: Any, order: list[tuple[str, bool]], target: str, options: _native.Options
) -> str:
    if isinstance(rows, QueryResult) and (report := rows._query.freeze(target, options)):
        return report
    if _is_of(rows, "pandas", "DataFrame"):
        from ._pandas import to_arrow

        rows = to_arrow(rows, order)
    elif _is_of(rows, "polars", "LazyFrame") or _is_of(rows, "polars", "DataFrame"):
        rows = _to_table(rows)
    if hasattr(rows, "__arrow_c_stream__"):
        return _native.freeze_stream(rows, target, options)
    if not isinstance(rows, Iterable) or isinstance(rows, Mapping | bytes):
        raise TypeError(
            f"df must be a data frame, an Arrow stream or a path, not {type(rows).__name__}"
        )
    return _freeze_in_turn(rows, target, options)


def _to_table(frame: Any) -> pa.Table:
    """Polars hands over a column of nulls in a way that only pyarrow takes."""
    frame = frame.collect() if _is_of(frame, "polars", "LazyFrame") else frame
    if not hasattr(frame, "__arrow_c_stream__"):
        raise TypeError(f"df must give data frames, not {type(frame).__name__}")
    return pa.table(frame)


def _freeze_in_turn(frames: Iterable[Any], target: str, options: _native.Options) -> str:
    """The frames are pulled here, since a database's cursor may be tied to the caller's thread."""
    spool, rows, only_counts = _native.Frames(), None, True
    for frame in frames:
        if _is_of(frame, "pandas", "DataFrame"):
            from ._pandas import counts_rows, to_arrow

            only_counts = only_counts and counts_rows(frame.index, rows or 0)
            table = to_arrow(frame, keeps_index=True)
        else:
            table, only_counts = _to_table(frame), only_counts and rows is not None
        for batch in table.to_batches() or [pa.RecordBatch.from_pylist([], table.schema)]:
            spool.push(batch)
        rows = (rows or 0) + len(table)
    if rows is None:
        raise ValueError("df has no frames, and so no columns")
    return spool.freeze(_UNNAMED_INDEX if only_counts else None, target, options)
