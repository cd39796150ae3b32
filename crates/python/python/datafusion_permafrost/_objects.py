"""Columns of Python objects, of which pyarrow may cut or invent a part to give them one type."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_PLAIN_KINDS = ("string", "bytes", "boolean", "integer", "floating", "decimal", "empty")


def check_kept(name: str, objects: Any, stored: pa.ChunkedArray) -> None:
    """Refuses a column in which `stored` does not give back each of `objects`."""
    if pd.api.types.infer_dtype(objects) in _PLAIN_KINDS:
        return
    for given, kept in zip(objects, stored.to_pylist(), strict=True):
        if not _is_same(given, kept):
            raise TypeError(
                f"column {name!r} holds {given!r}, which would become {kept!r}; "
                "give its values one type"
            )


def _is_same(given: Any, kept: Any) -> bool:
    if isinstance(given, Mapping):
        return isinstance(kept, dict) and all(
            _is_same(it, kept.get(key)) for key, it in given.items()
        )
    if isinstance(given, list | tuple | set | frozenset | np.ndarray):
        return (
            isinstance(kept, list) and len(given) == len(kept) and all(map(_is_same, given, kept))
        )
    if pd.isna(given) or pd.isna(kept):
        return bool(pd.isna(given) and pd.isna(kept))
    if isinstance(given, np.datetime64):
        return bool(pd.Timestamp(given) == pd.Timestamp(kept))
    if isinstance(given, datetime.datetime) != isinstance(kept, datetime.datetime):
        return False
    if isinstance(given, bool | np.bool_) != isinstance(kept, bool):
        return False
    return bool(given == kept or _is_same_instant(given, kept))


def _is_same_instant(given: Any, kept: Any) -> bool:
    """Python holds no time in a repeated hour equal to one of another zone."""
    is_zoned = isinstance(given, datetime.datetime) and given.tzinfo and kept.tzinfo
    return bool(is_zoned and given.astimezone(datetime.UTC) == kept.astimezone(datetime.UTC))
