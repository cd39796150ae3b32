"""A frame as JSON records. pandas' own writer rounds numbers and times."""

from __future__ import annotations

import datetime
import decimal
import json
import math
from typing import Any

import numpy as np
import pandas as pd


def to_json(frame: pd.DataFrame) -> str:
    names = [str(label) for label in frame.columns]
    rows = zip(*(frame.iloc[:, place].array for place in range(len(names))), strict=True)
    return _spelt([dict(zip(names, row, strict=True)) for row in rows])


def _spelt(value: Any) -> str:
    match value:
        case dict():
            members = (f"{_text(str(key))}:{_spelt(it)}" for key, it in value.items())
            return "{" + ",".join(members) + "}"
        case list() | tuple() | np.ndarray():
            return "[" + ",".join(map(_spelt, value)) + "]"
        case _ if pd.isna(value):
            return "null"
        case bool() | np.bool_():
            return "true" if value else "false"
        case float() | np.floating() if math.isinf(value):
            return _text("Infinity" if value > 0 else "-Infinity")
        case datetime.date() | np.datetime64():
            return _text(_moment(pd.Timestamp(value)))
        case datetime.timedelta() | np.timedelta64():
            return _text(pd.Timedelta(value).isoformat())
        case int() | float() | np.integer() | np.floating() | decimal.Decimal():
            return str(value)
        case bytes():
            return _text(value.hex())
    return _text(str(value))


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _moment(moment: pd.Timestamp) -> str:
    """As pandas spells it, with more digits where it has them."""
    plain = moment if moment.tzinfo is None else moment.tz_convert(None)
    is_fine = plain.microsecond % 1000 or plain.nanosecond
    text: str = plain.isoformat() if is_fine else plain.isoformat(timespec="milliseconds")
    return text if moment.tzinfo is None else text + "Z"
