"""Conditions for the native scan.

One that is made from an engine's filter keeps *at least* the rows that the engine would, and that
filter is then applied to them. `None` keeps every row, and stands for what cannot be translated.
"""

from __future__ import annotations

import datetime
import math
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ._options import listed

#: What each comparison becomes when its sides change places.
MIRRORED = {"in": "in", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
#: A deeper filter is left to its engine, so that no stack overflows.
MAX_DEPTH = 64
_MAX_FLOATS = 16


@dataclass(frozen=True)
class Predicate:
    operator: str
    column: str = ""
    values: pa.Array | None = None
    parts: Sequence[Predicate] = ()


def from_mapping(conditions: Mapping[Any, Any] | None) -> list[Predicate]:
    """A user's `filter`, exactly."""
    if not isinstance(conditions, Mapping | None):
        raise TypeError(f"filter must map columns to values, not be {type(conditions).__name__}")
    return [_condition(str(column), wanted) for column, wanted in (conditions or {}).items()]


def _condition(column: str, wanted: Any) -> Predicate:
    try:
        values = _exactly(listed(wanted))
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise ValueError(f"filter: {column!r} cannot be compared with {wanted!r}") from error
    if pa.types.is_nested(values.type):
        raise TypeError(f"filter: {column!r} needs plain values, not {wanted!r}")
    if isinstance(wanted, tuple) and len(wanted) == 2:
        if values.null_count:
            raise ValueError(f"filter: the range of {column!r} needs both its ends")
        return Predicate("between", column, values)
    among = Predicate("in", column, values.drop_null())
    return Predicate("or", parts=[among, Predicate("null", column)]) if values.null_count else among


def _exactly(values: list[Any]) -> pa.Array:
    """pyarrow gives all the type of the first, and knows no nanoseconds in an object."""
    values = [str(value) if isinstance(value, uuid.UUID) else value for value in values]
    moments = [value for value in values if isinstance(value, datetime.datetime)]
    if len({moment.tzinfo is None for moment in moments}) > 1:
        raise TypeError("only some have a zone")
    if moments:
        midnight = datetime.time(tzinfo=moments[0].tzinfo)
        values = [
            datetime.datetime.combine(value, midnight) if type(value) is datetime.date else value
            for value in values
        ]
    array = pa.array(values)
    if any(getattr(value, "nanosecond", 0) for value in moments):
        return pa.array(values, pa.timestamp("ns", array.type.tz))
    if any(getattr(value, "nanoseconds", 0) for value in values):
        return pa.array(values, pa.duration("ns"))
    return array


def all_of(parts: Iterable[Predicate | None]) -> Predicate | None:
    known = [part for part in parts if part is not None]
    return Predicate("and", parts=known) if known else None


def any_of(parts: Sequence[Predicate | None]) -> Predicate | None:
    known = [part for part in parts if part is not None]
    return Predicate("or", parts=known) if len(known) == len(parts) else None


def _family(kind: pa.DataType) -> str | None:
    """Values of one family compare alike in every engine."""
    types = pa.types
    if types.is_timestamp(kind):
        return "instant" if kind.tz else "clock"
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return "text"
    names = ("integer", "float32", "float64", "decimal", "date32", "duration", "time", "boolean")
    return next((name for name in names if getattr(types, f"is_{name}")(kind)), None)


def comparison(field: pa.Field, operator: str, values: pa.Array) -> Predicate | None:
    kind = field.type
    if pa.types.is_dictionary(kind):
        # Categories may have an order of their own.
        if operator not in ("in", "!="):
            return None
        kind = kind.value_type
    if _family(kind) is None or _family(kind) != _family(values.type) or values.null_count:
        return None
    try:
        typed = values.cast(kind)
    except pa.ArrowException:
        return None
    if pa.types.is_floating(kind):
        return _of_floats(field.name, operator, typed)
    return Predicate(operator, field.name, typed)


def _of_floats(column: str, operator: str, values: pa.Array) -> Predicate | None:
    """Engines differ on NaN and on -0.0, so rows with those always pass."""

    def bound(operator: str, value: float) -> Predicate:
        if value == 0:
            operator, value = (">=", -0.0) if ">" in operator else ("<=", 0.0)
        return Predicate(operator, column, pa.array([value], values.type))

    numbers = values.to_pylist()
    if operator == "!=" or len(numbers) > _MAX_FLOATS or any(map(math.isnan, numbers)):
        return None
    ends = (">=", "<=") if operator == "in" else (operator,)
    parts = [all_of(bound(end, number) for end in ends) for number in numbers]
    return any_of([*parts, bound(">", math.inf), bound("<", -math.inf)])
