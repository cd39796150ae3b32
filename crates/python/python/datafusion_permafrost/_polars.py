"""An I/O plugin for Polars."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from . import _native
from ._predicates import MAX_DEPTH, MIRRORED, Predicate, all_of, any_of, comparison

_OPERATORS = {"Eq": "in", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_UNITS = {"Milliseconds": "ms", "Microseconds": "us", "Nanoseconds": "ns"}
# No set: a type that Python code defines has no hash.
_PLAIN = tuple(
    map(pa.type_for_alias, ("bool", "int32", "int64", "float32", "float64", "string", "date32"))
)


def to_frame(table: pa.Table) -> pl.DataFrame:
    for place, field in enumerate(table.schema):
        if (kind := _known_type(field.type)) != field.type:
            values = table[place]
            if "interval" in str(field.type):
                values = pa.array(map(_as_members, values.to_pylist()), kind)
            table = table.set_column(place, field.name, values.cast(kind))
    return pl.DataFrame(table)


def _known_type(kind: pa.DataType) -> pa.DataType:
    """Polars panics on an interval, and on a decimal of 256 bits."""
    if pa.types.is_interval(kind):
        return pa.struct({"months": pa.int32(), "days": pa.int32(), "nanoseconds": pa.int64()})
    if pa.types.is_decimal256(kind):
        return pa.decimal128(kind.precision, kind.scale) if kind.precision <= 38 else pa.string()
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        item = _known_type(kind.value_type)
        return kind if item == kind.value_type else pa.large_list(item)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_known_type(field.type)) for field in kind])
    return kind


def _as_members(value: Any) -> Any:
    match value:
        case pa.MonthDayNano():
            return {"months": value.months, "days": value.days, "nanoseconds": value.nanoseconds}
        case list():
            return [_as_members(item) for item in value]
        case dict():
            return {name: _as_members(member) for name, member in value.items()}
    return value


def scan(table: _native.Table) -> pl.LazyFrame:
    schema = table.schema()
    types = to_frame(schema.empty_table()).schema
    # Polars takes a batch of these in half the time that it needs for a table.
    plain = {it.name for it in schema if it.type in _PLAIN and not it.metadata}

    def frames(
        columns: list[str] | None, condition: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = schema.names if columns is None else columns
        needed = {*wanted, *(condition.meta.root_names() if condition is not None else [])}
        # The limit counts rows before the condition, so beside one nothing can be skipped.
        predicate = (
            translate(condition, schema) if condition is not None and limit is None else None
        )
        # A frame without columns would have no rows.
        rows = table.scan(
            [name for name in schema.names if name in needed] or schema.names[:1], predicate, limit
        )
        for batch in iter(rows.next_batch, None):
            is_plain = plain.issuperset(batch.schema.names)
            frame = pl.DataFrame(batch) if is_plain else to_frame(pa.table(batch))
            frame = frame if condition is None else frame.filter(condition)
            yield frame.select(wanted) if wanted and wanted != frame.columns else frame

    return register_io_source(frames, schema=types)


def translate(condition: pl.Expr, schema: pa.Schema) -> Predicate | None:
    try:
        return _node(json.loads(condition.meta.serialize(format="json")), schema, 0)
    except Exception:  # Polars does not promise this JSON, and cannot make it of every expression.
        return None


def _node(node: Any, schema: pa.Schema, depth: int) -> Predicate | None:
    def compare(column: str, operator: str, literal: Any) -> Predicate | None:
        values = _values(literal, is_list=operator == "among")
        operator = "in" if operator == "among" else operator
        return None if values is None else comparison(schema.field(column), operator, values)

    match node:
        case _ if depth > MAX_DEPTH:
            return None
        case {"BinaryExpr": {"left": left, "op": "And" | "LogicalAnd", "right": right}}:
            return all_of(_node(side, schema, depth + 1) for side in (left, right))
        case {"BinaryExpr": {"left": left, "op": "Or" | "LogicalOr", "right": right}}:
            return any_of([_node(side, schema, depth + 1) for side in (left, right)])
        case {"BinaryExpr": {"left": {"Column": column}, "op": op, "right": value}} if (
            op in _OPERATORS
        ):
            return compare(column, _OPERATORS[op], value)
        case {"BinaryExpr": {"left": value, "op": op, "right": {"Column": column}}} if (
            op in _OPERATORS
        ):
            return compare(column, MIRRORED[_OPERATORS[op]], value)
        case {"Function": {"input": [{"Column": column}, *values], "function": {"Boolean": test}}}:
            match test, values:
                case "IsNull" | "IsNotNull", [] if not pa.types.is_dictionary(
                    schema.field(column).type
                ):
                    return Predicate("null" if test == "IsNull" else "valid", column)
                case {"IsIn": _}, [among]:
                    return compare(column, "among", among)
                case {"IsBetween": _}, [low, high]:
                    return all_of([compare(column, ">=", low), compare(column, "<=", high)])
    return None


def _values(literal: Any, is_list: bool) -> pa.Array | None:
    match literal:
        case {"Literal": {"Scalar": {"List": stream}}} if is_list:
            return pa.ipc.open_stream(bytes(stream)).read_all()[0].combine_chunks()
        case {"Literal": {"Scalar": dict(scalar)}} if not is_list:
            return _scalar(*next(iter(scalar.items())))
    return None


def _scalar(name: str, value: Any) -> pa.Array | None:
    match name, value:
        case "Datetime", [ticks, unit, zone]:
            return pa.array([ticks], pa.timestamp(_UNITS[unit], "UTC" if zone else None))
        case "Decimal", [digits, _, scale]:
            return pa.array([digits], pa.decimal128(38, 0)).view(pa.decimal128(38, scale))
        case "Date", days:
            return pa.array([days], pa.date32())
        case "String" | "Boolean", plain:
            return pa.array([plain])
        case _, int() | float() if name.startswith(("Int", "UInt", "Float")) and "128" not in name:
            return pa.array([value], pa.type_for_alias(name.lower()))
    return None
