"""Frames to Arrow and back, with what pyarrow alone would lose of their index and labels."""

from __future__ import annotations

import ast
import contextlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from . import _columns, _objects

#: Of the schema: JSON of the labels that are not their fields' names, and the index's frequency.
FRAME = b"permafrost.frame"


def counts_rows(index: pd.Index, rows_above: int = 0) -> bool:
    """Whether the index says no more than where a row is, in its frame or among several."""
    is_range = isinstance(index, pd.RangeIndex) and index.step == 1
    return bool(is_range and index.start in (0, rows_above) and index.name is None)


def to_arrow(
    frame: pd.DataFrame, order: Sequence[tuple[str, bool]] = (), keeps_index: bool = False
) -> pa.Table:
    """`order` is what the rows will be sorted by: columns, and whether each descends."""
    try:
        return _to_arrow(
            frame, keeps_index or not (counts_rows(frame.index) and _is_in_order(frame, order))
        )
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise TypeError(f"df cannot be stored: {error}") from error


def _to_arrow(frame: pd.DataFrame, keeps_index: bool) -> pa.Table:
    index, names = frame.index, _field_names(frame.columns)
    columns = [frame.iloc[:, place].array for place in range(len(names))]
    levels = [index.get_level_values(level).array for level in range(index.nlevels) if keeps_index]

    level_names = [None if name is None else str(name) for name in index.names]
    simple = frame.set_axis(pd.Index(names, str), axis=1).rename_axis(index=level_names)
    for place, column in enumerate(columns):
        if _columns.is_foreign(column.dtype):
            simple.isetitem(place, np.zeros(len(frame), bool))
    table = pa.Table.from_pandas(simple, preserve_index=keeps_index or None)
    for place, column in enumerate([*columns, *levels]):
        if stored := _columns.store(table.field(place).name, column):
            table = table.set_column(place, *stored)
        elif column.dtype.kind == "O" and isinstance(column, pd.arrays.NumpyExtensionArray):
            _objects.check_kept(table.field(place).name, column.to_numpy(), table[place])

    if not table.column_names:
        # Changing its metadata would lose its number of rows.
        return pa.Table.from_pandas(frame)
    notes = {
        "freq": getattr(index, "freqstr", None),
        "levels": level_names != list(index.names) and _literal(list(index.names)),
        "labels": not frame.columns.identical(simple.columns) and _labels(frame.columns, names),
    }
    if any(notes.values()):
        table = table.replace_schema_metadata({**table.schema.metadata, FRAME: json.dumps(notes)})
    return table


def _field_names(labels: pd.Index) -> list[str]:
    names: dict[str, None] = {}
    for place, label in enumerate(labels):
        name = str(label)
        while name in names:
            name += f".{place}"
        names[name] = None
    return list(names)


def _literal(value: object) -> str:
    """Text that `ast.literal_eval` turns back into labels of mixed types."""
    text = repr(value)
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        raise TypeError(f"the labels {text} are not plain values, nor of one type") from None
    return text


def _labels(labels: pd.Index, names: list[str]) -> dict[str, Any]:
    """Labels of one type are kept as the index of a frame of the fields' names."""
    if labels.nlevels == 1 and labels.dtype == object and "mixed" in labels.inferred_type:
        return {"names": names, "mixed": _literal([labels.name, *labels])}
    return {"names": names, "frame": _columns.to_text(to_arrow(pd.DataFrame({"": 0}, labels)))}


def _is_in_order(frame: pd.DataFrame, order: Sequence[tuple[str, bool]]) -> bool:
    """If so the rows stay in place, and a plain index need not be stored."""
    places = {str(label): place for place, label in enumerate(frame.columns)}
    if not order or any(name not in places for name, _ in order):
        return True
    keys = [frame.iloc[:, places[name]] for name, _ in order]
    # Categories and floats may be sorted otherwise by pandas.
    is_alike = all(
        key.dtype.kind != "f" and key.dtype != "category" and not key.hasnans for key in keys
    )
    if not is_alike or any(descends for _, descends in order):
        return False
    together = keys[0] if len(keys) == 1 else pd.MultiIndex.from_arrays(keys)
    return bool(together.is_monotonic_increasing)


def index_columns(schema: pa.Schema) -> list[str]:
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if isinstance(name, str) and name in schema.names]


def of_query(table: pa.Table) -> pd.DataFrame:
    """A query's columns need not be those that the notes of a frozen frame describe."""
    frame: pd.DataFrame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    for place, column in enumerate(table.columns):
        if (integers := _columns.nullable_integers(column)) is not None:
            frame.isetitem(place, integers)
    return frame


def to_frame(table: pa.Table) -> pd.DataFrame:
    metadata, levels = table.schema.pandas_metadata or {}, index_columns(table.schema)
    entries = {entry["field_name"]: entry for entry in metadata.get("columns", [])}
    restored: dict[str, Any] = {}
    for place, field in enumerate(table.schema):
        entry = entries.get(field.name, {})
        values = _columns.restore(
            field, table[place], entry.get("numpy_type"), field.name in levels
        )
        if values is not None:
            restored[field.name] = values
            table = table.set_column(place, field.name, pa.nulls(len(values), pa.float32()))
            entry |= {"numpy_type": "float32", "pandas_type": "float32", "metadata": None}
    notes = json.loads((table.schema.metadata or {}).get(FRAME, "{}"))
    if restored and metadata:
        table = table.replace_schema_metadata({"pandas": json.dumps(metadata)})

    frame: pd.DataFrame = table.to_pandas(integer_object_nulls=True)
    names = [name for name in table.column_names if name not in levels]
    for place, name in enumerate(names):
        if (values := restored.get(name)) is not None:
            frame.isetitem(place, pd.Series(values, frame.index, values.dtype))
    if any(name in restored for name in levels):
        own = [frame.index.get_level_values(level) for level in range(len(levels))]
        parts = [
            old if (new := restored.get(name)) is None else pd.Index(new, new.dtype, name=old.name)
            for name, old in zip(levels, own, strict=True)
        ]
        frame.index = parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)
    _apply_notes(frame, names, notes)
    return frame


def _apply_notes(frame: pd.DataFrame, names: list[str], notes: dict[str, Any]) -> None:
    if labels := notes.get("labels"):
        frame.columns = _labels_of(names, labels)
    if notes.get("levels") and len(own := ast.literal_eval(notes["levels"])) == frame.index.nlevels:
        frame.index.names = own
    if notes.get("freq") and isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex):
        # Rows that were filtered or grouped no longer have it.
        with contextlib.suppress(ValueError):
            frame.index = type(frame.index)(frame.index, freq=notes["freq"])


def _labels_of(names: list[str], stored: dict[str, Any]) -> pd.Index:
    if "mixed" in stored:
        title, *values = ast.literal_eval(stored["mixed"])
        labels = pd.Index(values, object, name=title, tupleize_cols=False)
    else:
        labels = to_frame(_columns.from_text(stored["frame"])).index
    places = {name: place for place, name in enumerate(stored["names"])}
    if names == stored["names"]:
        return labels
    if all(name in places for name in names):
        return labels[[places[name] for name in names]]
    # A folder has added columns.
    known = [labels[places[name]] if name in places else name for name in names]
    return pd.Index(known, object, tupleize_cols=False)
