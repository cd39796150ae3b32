"""A pyarrow dataset, which is how DuckDB hands its columns and filters to a source."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.fs

from . import _native
from ._predicates import MAX_DEPTH, MIRRORED, Predicate, all_of, any_of, comparison

_OPERATORS = {
    "equal": "in",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_ONLY_SCANS = "an archive's dataset can only be scanned; use to_table first"
_MIRRORED_CALLS = {"less": "greater", "less_equal": "greater_equal"}
# DuckDB pushes no filter into a table that has views.
_WITHOUT_VIEWS = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}


@dataclass
class Call:
    function: str
    #: Calls, the names of columns, and arrays of one literal.
    arguments: list[Any] = field(default_factory=list)
    options: Any = None


def _parse(expression: ds.Expression) -> tuple[Any, set[str]] | None:
    """The expression's tree, and the columns that it reads."""
    try:
        file = expression.__reduce__()[1][0].to_pybytes()
    except pa.ArrowException:
        return None
    literals, open_calls, columns = pa.ipc.open_file(file).read_all(), [Call("")], set()
    for step, text in _native.expression_steps(file) or [("", "")]:
        if step == "call":
            open_calls.append(Call(text))
        elif step == "end":
            ended = open_calls.pop()
            open_calls[-1].arguments.append(ended)
        elif step == "options":
            open_calls[-1].options = literals[int(text)][0]
        elif step == "literal":
            open_calls[-1].arguments.append(literals[int(text)].chunk(0))
        elif step == "field_ref":
            open_calls[-1].arguments.append(text)
            columns.add(text)
        else:
            return None
    return open_calls[0].arguments[0], columns


def _translate(node: Any, schema: pa.Schema, depth: int = 0) -> Predicate | None:
    match node:
        case _ if depth > MAX_DEPTH:
            return None
        case Call("and_kleene" | "and", parts):
            return all_of(_translate(part, schema, depth + 1) for part in parts)
        case Call("or_kleene" | "or", parts):
            return any_of([_translate(part, schema, depth + 1) for part in parts])
        case Call("if_else", [Call("is_valid"), then, pa.Array() as otherwise]) if (
            otherwise.null_count
        ):
            return _translate(then, schema, depth + 1)
        case Call(name, [str(column), pa.Array() as value]) if name in _OPERATORS:
            return comparison(schema.field(column), _OPERATORS[name], value)
        case Call(name, [pa.Array() as value, str(column)]) if name in _OPERATORS:
            return comparison(schema.field(column), MIRRORED[_OPERATORS[name]], value)
        case Call("is_in", [str(column)], options):
            return comparison(schema.field(column), "in", options["value_set"].values)
        case Call("is_null", [str(column)], options) if not options["nan_is_null"].as_py():
            return Predicate("null", column)
    return None


def _as_in_duckdb(node: Any, schema: pa.Schema) -> ds.Expression | None:
    """In DuckDB, NaN is the greatest float and the two zeros are one. Before 2.0 its filters do not
    say so, and it does not apply them again. `None` for a filter that cannot be rebuilt."""

    def is_float(column: str) -> bool:
        return bool(pa.types.is_floating(schema.field(column).type))

    match node:
        case str(column):
            return ds.field(column)
        case pa.Array():
            return ds.scalar(node[0])
        case Call(name, [pa.Array() as value, str(column)]) if name in _MIRRORED_CALLS:
            return _as_in_duckdb(Call(_MIRRORED_CALLS[name], [column, value]), schema)
        case Call("greater" | "greater_equal" as name, [str(column), pa.Array() as value]) if (
            is_float(column)
        ):
            return getattr(pc, name)(ds.field(column), value[0]) | ds.field(column).is_nan()
        case Call("is_in", [str(column)], options):
            values = options["value_set"].values
            if is_float(column) and 0 in values.to_pylist():
                values = pa.concat_arrays([values, pa.array([0.0, -0.0]).cast(values.type)])
            return ds.field(column).isin(values)
        case Call("is_null", [str(column)], options):
            return ds.field(column).is_null(options["nan_is_null"].as_py())
        case Call(name, arguments, None):
            parts = [_as_in_duckdb(argument, schema) for argument in arguments]
            return None if any(part is None for part in parts) else getattr(pc, name)(*parts)
    return None


class ArchiveDataset(ds.FileSystemDataset):  # type: ignore[misc]
    """pyarrow's compiled code cannot call these methods. It sees one file, whose opening fails."""

    def __init__(self, table: _native.Table) -> None:
        self._table, self._stored = table, table.schema()
        plain = [f.with_type(_WITHOUT_VIEWS.get(f.type, f.type)) for f in self._stored]
        self._schema = pa.schema(plain)
        kind, disk = ds.IpcFileFormat(), pa.fs.LocalFileSystem()
        no_file = kind.make_fragment(f"{os.devnull}/{_ONLY_SCANS}", disk)
        super().__init__([no_file], self._schema, kind, disk)

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def scanner(
        self, columns: Any = None, filter: ds.Expression | None = None, **options: Any
    ) -> ds.Scanner:
        """What DuckDB calls, so NaN is the greatest float here."""
        return self._scan(True, columns, filter, **options)

    def _scan(
        self, is_for_duckdb: bool, columns: Any = None, filter: Any = None, **options: Any
    ) -> ds.Scanner:
        names, predicate = self._schema.names, None
        parsed = (None, set[str]()) if filter is None else _parse(filter)
        if parsed is not None and parsed[1] <= set(names):
            predicate = _translate(parsed[0], self._stored)
            if is_for_duckdb and (rewritten := _as_in_duckdb(parsed[0], self._schema)) is not None:
                filter = rewritten
            if isinstance(columns, list):
                names = [name for name in names if name in columns or name in parsed[1]]
        rows = pa.RecordBatchReader.from_stream(self._table.scan(names, predicate, None))
        schema = pa.schema([self._schema.field(name) for name in names])
        return ds.Scanner.from_batches(rows.cast(schema), columns=columns, filter=filter, **options)

    def to_table(self, *arguments: Any, **options: Any) -> pa.Table:
        return self._scan(False, *arguments, **options).to_table()

    def to_batches(self, *arguments: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        yield from self._scan(False, *arguments, **options).to_batches()

    def head(self, num_rows: int, **options: Any) -> pa.Table:
        return self._scan(False, **options).head(num_rows)

    def take(self, indices: Any, **options: Any) -> pa.Table:
        return self._scan(False, **options).take(indices)

    def count_rows(self, filter: ds.Expression | None = None, **options: Any) -> int:
        return sum(len(batch) for batch in self.to_batches([], filter, **options))

    def _unsupported(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError(_ONLY_SCANS)

    filter = get_fragments = _get_fragments = join = join_asof = _unsupported
    replace_schema = sort_by = __reduce__ = _unsupported
    partition_expression = property(_unsupported)
