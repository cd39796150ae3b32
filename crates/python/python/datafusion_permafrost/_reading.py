"""Reading an archive into memory, and SQL."""

from __future__ import annotations

import pathlib
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from . import _native, _options, _sqlite
from ._options import Path
from ._predicates import from_mapping

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_LAST_ROW = 2**63
_PATH_IN_SQL = re.compile(r"\b(?:from|join|read_source\s*\()\s*'([^']*)'", re.IGNORECASE)
_OUTPUTS = ("dataframe", "records", "json", "csv", "parquet", "xlsx")


def read_table(
    path: Path,
    columns: Sequence[Any] | None = None,
    filter: Mapping[Any, Any] | None = None,
    row_range: tuple[int, int] | None = None,
    **options: Any,
) -> pa.Table:
    """The rows of an archive, a folder, a glob or a URL, in file order.

    `filter` maps a column to a value, a list of values, or a tuple of the least and the greatest.
    `row_range` includes both its ends, and counts before the filter.
    """
    return _rows(path, columns, filter, row_range, options).collect().read_all()


def _rows(
    path: Path, columns: Any, filter: Any, row_range: Any, options: Mapping[str, Any]
) -> _native.Rows:
    selection = _names(columns), from_mapping(filter), _range(row_range)
    return _native.read(
        _options.location(path), *selection, _options.native(options, _options.READ)
    )


def _names(columns: Any) -> list[str] | None:
    return None if columns is None else [str(name) for name in _options.listed(columns)]


def export(
    path: Path,
    output: Path,
    *,
    columns: Sequence[Any] | None = None,
    filter: Mapping[Any, Any] | None = None,
    where: str | None = None,
    row_range: tuple[int, int] | None = None,
    format: str | None = None,
    table: str | None = None,
    overwrite: bool = False,
    append: bool = False,
    **options: Any,
) -> int:
    """Write rows to a file or a database as `permafrost unfreeze` does, and return their number.

    `where` is a condition in SQL. The format is that of the extension, such as `.xlsx`.
    In a database they become `table`, or with `append` a part of it.
    """
    paths = _options.location(path), _options.location_or_database(output, "output")
    selection = _names(columns), from_mapping(filter), _range(row_range)
    flags = _options.flag(overwrite, "overwrite"), _options.flag(append, "append")
    native = _options.native(options, _options.READ)
    call = _sqlite.kept_apart(_native.export, paths[1:], {"table": table})
    return call(paths, selection, where, (format, table), flags, native)


def _range(ends: Any) -> tuple[int, int] | None:
    if ends is None:
        return None
    if not (
        isinstance(ends, tuple | list)
        and len(ends) == 2
        and all(isinstance(end, Integral) for end in ends)
    ):
        raise TypeError(f"row_range must be the first and the last row, not {ends!r}")
    first, last = map(int, ends)
    if not 0 <= first <= last:
        raise ValueError(f"row_range must ascend from 0 or more, not {ends!r}")
    return min(first, _LAST_ROW), min(last, _LAST_ROW) + 1


def unfreeze(
    path: Path,
    verify: bool = True,
    filter: Mapping[Any, Any] | None = None,
    row_range: tuple[int, int] | None = None,
    key: bytes | str | None = None,
    *,
    columns: Sequence[Any] | None = None,
    engine: str = "pandas",
    output_format: str = "dataframe",
    sep: str = ",",
    **options: Any,
) -> Any:
    """Like `read_table`, as a pandas frame with its index, or as one of `engine="polars"`."""
    if engine not in ("pandas", "polars"):
        raise ValueError(f"engine must be 'pandas' or 'polars', not {engine!r}")
    if output_format not in _OUTPUTS or (engine == "polars" and output_format != "dataframe"):
        raise ValueError(f"output_format must be one of {', '.join(_OUTPUTS)}, and with pandas")
    options |= {"verify": _options.flag(verify, "verify"), "key": key}
    if engine == "polars":
        return _to_polars(read_table(path, columns, filter, row_range, **options))
    if output_format == "xlsx":
        with tempfile.TemporaryDirectory() as folder:
            file = pathlib.Path(folder, "rows.xlsx")
            export(path, file, columns=columns, filter=filter, row_range=row_range, **options)
            return file.read_bytes()
    from ._pandas import index_columns, to_frame

    if columns is not None:
        table = _native.Table(_options.location(path), _options.native(options, _options.READ))
        columns = [str(name) for name in _options.listed(columns)]
        columns += [name for name in index_columns(table.schema()) if name not in columns]
    frame = to_frame(read_table(path, columns, filter, row_range, **options))
    if output_format == "dataframe":
        return frame
    return _exported(frame, output_format, sep, is_whole=not filter and row_range is None)


def _exported(frame: pd.DataFrame, output_format: str, separator: str, is_whole: bool) -> Any:
    from ._json import to_json

    # A named index is a column of the table.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    if output_format == "parquet":
        for place, dtype in enumerate(frame.dtypes):
            if dtype == "category" and not is_whole:
                frame.isetitem(place, frame.iloc[:, place].cat.remove_unused_categories())
        return frame.to_parquet(index=False)
    if output_format == "csv":
        return frame.to_csv(sep=separator, index=False)
    return to_json(frame) if output_format == "json" else frame.to_dict("records")


def peek(
    path: Path,
    verify: bool = True,
    filter: Mapping[Any, Any] | None = None,
    batch_size: int | None = None,
    **options: Any,
) -> Iterator[pd.DataFrame]:
    """Like `unfreeze`, as frames of `batch_size` rows, or else of a chunk each."""
    from ._pandas import to_frame

    if batch_size is not None and not (isinstance(batch_size, Integral) and batch_size > 0):
        raise ValueError(f"batch_size must be a positive integer, not {batch_size!r}")
    rows = _rows(path, None, filter, None, {**options, "verify": _options.flag(verify, "verify")})
    return map(to_frame, _tables(iter(rows.next_batch, None), batch_size))


def _tables(batches: Iterator[pa.RecordBatch], size: int | None) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    for batch in batches:
        table = pa.Table.from_batches([*held, batch])
        while len(table) >= (step := size or len(batch)) > 0:
            yield table.slice(0, step)
            table = table.slice(step)
        held = table.to_batches()
    if any(map(len, held)):
        yield pa.Table.from_batches(held)


def _to_polars(table: pa.Table) -> pl.DataFrame:
    from ._polars import to_frame

    return to_frame(table)


class QueryResult:
    """The rows of a query. It runs each time that they are asked for."""

    def __init__(self, query: _native.Query) -> None:
        self._query = query

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._query.rows().__arrow_c_stream__(requested_schema)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return iter(self._query.rows().next_batch, None)

    def to_arrow(self) -> pa.Table:
        return self._query.rows().collect().read_all()

    def to_pandas(self) -> pd.DataFrame:
        from ._pandas import of_query

        return of_query(self.to_arrow())

    def to_polars(self) -> pl.DataFrame:
        return _to_polars(self.to_arrow())


def sql(query: str, *, key_file: Path | None = None) -> QueryResult:
    """Run SQL in a new session, as `permafrost -c` does. A statement that writes runs at once."""
    if not isinstance(query, str):
        raise TypeError(f"query must be text, not {type(query).__name__}")
    for path in _PATH_IN_SQL.findall(query):
        _sqlite.check_is_not_in_use(path)
    return QueryResult(_native.sql(query, _options.optional_location(key_file, "key_file")))
