"""The pandas arrays that pyarrow would refuse or change, with what their fields must note."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

#: All the categories in their order, as an Arrow stream in hexadecimal. `DELETE` edits it.
CATEGORIES = b"permafrost.categories"
#: JSON: `["arrow"]`, `["complex", dtype]` or `["sparse", dtype, fill value]`.
DTYPE = b"permafrost.dtype"


def to_text(table: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return str(sink.getvalue().to_pybytes().hex())


def from_text(text: str) -> pa.Table:
    table = pa.ipc.open_stream(bytes.fromhex(text)).read_all()
    table.validate(full=True)
    return table


def is_foreign(dtype: Any) -> bool:
    """Whether pyarrow refuses it."""
    return isinstance(dtype, pd.SparseDtype) or dtype.kind == "c"


def store(name: str, values: Any) -> tuple[pa.Field, Any] | None:
    """A field and its array. `None` if pyarrow's own will do."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = pa.Table.from_pandas(pd.DataFrame({"": dtype.categories}))
        codes = pa.array(values.codes, mask=values.codes < 0)
        array = pa.DictionaryArray.from_arrays(codes, _entries(categories), ordered=dtype.ordered)
        return pa.field(name, array.type, metadata={CATEGORIES: to_text(categories)}), array
    if isinstance(dtype, pd.ArrowDtype):
        array, note = pa.array(values), ["arrow"]
    elif isinstance(dtype, pd.SparseDtype):
        array = pa.array(values.to_dense())
        note = ["sparse", str(dtype.subtype), np.array(dtype.fill_value).item()]
    elif dtype.kind == "c":
        numbers = np.asarray(values)
        array = pa.StructArray.from_arrays([numbers.real, numbers.imag], ["real", "imag"])
        note = ["complex", str(numbers.dtype)]
    else:
        return None
    return pa.field(name, array.type, metadata={DTYPE: json.dumps(note)}), array


def restore(field: pa.Field, column: pa.ChunkedArray, dtype: str | None, is_level: bool) -> Any:
    """`dtype` is what pyarrow has noted. `None` if its own conversion will do."""
    notes, is_dictionary = field.metadata or {}, pa.types.is_dictionary(field.type)
    match json.loads(notes.get(DTYPE, "null")):
        case ["arrow"]:
            return pd.arrays.ArrowExtensionArray(column)
        case ["sparse", dense, fill]:
            return pd.arrays.SparseArray(column.to_numpy(), dtype=pd.SparseDtype(dense, fill))
        case ["complex", kind]:
            numbers = np.empty(len(column), kind)
            numbers.real, numbers.imag = (part.to_numpy() for part in column.flatten())
            return numbers
    if is_dictionary:
        return _categorical(column, notes[CATEGORIES]) if CATEGORIES in notes else None
    if dtype == "object":
        return np.fromiter(column.to_pylist(), object, len(column))
    if is_level and dtype and dtype.startswith(("Int", "UInt", "Float", "boolean", "string")):
        return pd.api.types.pandas_dtype(dtype).__from_arrow__(column)
    return nullable_integers(column)


def nullable_integers(column: pa.ChunkedArray) -> Any:
    """For integers beside a NULL, which pyarrow would round to floats. Otherwise `None`."""
    if not (pa.types.is_integer(column.type) and column.null_count):
        return None
    name = f"{'' if pa.types.is_signed_integer(column.type) else 'U'}Int{column.type.bit_width}"
    return pd.api.types.pandas_dtype(name).__from_arrow__(column)


def _entries(categories: pa.Table) -> pa.Array:
    array = categories[0].combine_chunks()
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def _categorical(column: pa.ChunkedArray, stored: bytes) -> pd.Categorical | None:
    """`None` if a value is not among the categories, as in a folder whose files differ in them."""
    categories = from_text(stored.decode())
    places = {repr(value): place for place, value in enumerate(_entries(categories).to_pylist())}
    codes = [np.zeros(0, np.int64)]
    for chunk in column.chunks:
        entries = [places.get(repr(value), -2) for value in chunk.dictionary.to_pylist()]
        indices = chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        codes.append(np.array([*entries, -1])[indices])
    if any((part == -2).any() for part in codes):
        return None
    labels = categories.to_pandas().iloc[:, 0]
    if categories.schema.pandas_metadata["columns"][0]["numpy_type"] == "object":
        labels = labels.astype(object)
    dtype = pd.CategoricalDtype(pd.Index(labels.array, dtype=labels.dtype), column.type.ordered)
    return pd.Categorical.from_codes(np.concatenate(codes), dtype=dtype)
