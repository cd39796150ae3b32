"""Keywords, checked and spelt as the library's options."""

from __future__ import annotations

import datetime
import os
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import Any

from . import _native, _sqlite

CODEC_AUTO = "auto"
CODEC_ZSTD = 1
CODEC_LZMA2 = 2
QUANT_NONE = 0
QUANT_HIGH = 1
QUANT_MEDIUM = 2
QUANT_LOW = 3

PRED_DELTA = "delta_zigzag"
PRED_LAG1 = "lag1_zigzag"
PRED_TS = "ts_delta_s"
PRED_CATEGORY = "category_u8"
PRED_RAW = "raw_text"

#: Keys of permafrost-framework's reports, for what our archives do not have.
UNUSED_KEYS = {"primary_key": None, "per_col_codec": False, "col_codecs": None}

Path = str | os.PathLike[str]

READ = ("key", "key_file", "verify", "repair")
WRITE = (
    *("codec", "level", "quant", "partition_by", "sort_by", "bloom_filter", "chunk_rows", "parity"),
    *("comment", "retention_days", "expires", "predictors", "read_back", "format_version"),
    *("recipients", "encrypt", "key", "key_file", "originals", "storage_class"),
)
INPUT = (
    *("input_format", "delimiter", "quote", "escape", "encoding", "skip_rows", "header", "trim"),
    *("decimal", "date_order", "null_values", "text_columns", "all_text", "types", "types_from"),
    *("source_column", "rename", "totals", "folder_keys", "sheet", "member"),
    *("table", "where", "query"),
)
_NUMBERED = {
    "codec": {CODEC_ZSTD: "zstd", CODEC_LZMA2: "lzma2"},
    "quant": dict(enumerate(("none", "high", "medium", "low"))),
}
_COLUMN_LISTS = ("partition_by", "bloom_filter", "text_columns")


def location(path: object, name: str = "path") -> str:
    text = location_or_database(path, name)
    _sqlite.check_is_not_in_use(text)
    return text


def location_or_database(path: object, name: str) -> str:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a path or a URL, not {type(path).__name__}")
    _check_unicode(text, name)
    return text


def _check_unicode(text: str, name: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{name} is not valid Unicode: {text!r}") from None


def optional_location(path: object, name: str) -> str | None:
    return None if path is None else location(path, name)


def locations(paths: object, name: str) -> list[str]:
    return [location(path, name) for path in listed(paths)]


def inputs(paths: object, name: str) -> list[str]:
    """Locations that may be databases."""
    return [location_or_database(path, name) for path in listed(paths)]


def listed(value: Any) -> list[Any]:
    """A list, also of what is only one thing."""
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if is_many else [value]


def flag(value: object, name: str) -> bool:
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def sort_key(key: object) -> tuple[str, bool]:
    """The column, and whether it descends."""
    column, _, word = str(key).rpartition(" ")
    has_word = bool(column) and word.lower() in ("asc", "desc")
    return (column, word.lower() == "desc") if has_word else (str(key), False)


def _quoted(column: object) -> str:
    return '"' + str(column).replace('"', '""') + '"'


def _spelt(name: str, value: Any) -> str:
    if name in _COLUMN_LISTS:
        return ",".join(map(_quoted, listed(value)))
    if name == "sort_by":
        keys = map(sort_key, listed(value))
        return ",".join(_quoted(column) + " DESC" * descends for column, descends in keys)
    if name in ("predictors", "types") and isinstance(value, Mapping):
        return ",".join(f"{_quoted(column)}={choice}" for column, choice in value.items())
    if name == "rename" and isinstance(value, Mapping):
        return ",".join(f"{_quoted(old)}={_quoted(new)}" for old, new in value.items())
    if name in ("recipients", "null_values"):
        return ",".join(map(str, listed(value)))
    if name in ("key_file", "types_from"):
        return location(value, name)
    if isinstance(value, bool):
        return str(value).lower()
    if name in _NUMBERED and isinstance(value, Integral):
        return _NUMBERED[name].get(int(value), str(value))
    if isinstance(value, str | Integral | datetime.date) or name == "format_version":
        return str(value)
    raise TypeError(f"{name} cannot be of the type {type(value).__name__}")


def native(keywords: Mapping[str, Any], known: Collection[str]) -> _native.Options:
    """`None` leaves an option at its default."""
    for name in keywords:
        if name not in known:
            raise TypeError(f"unexpected keyword argument {name!r}")
    given = {name: value for name, value in keywords.items() if value is not None}
    key = given.pop("key", None)
    if not isinstance(key, str | bytes | bytearray | None):
        raise TypeError(f"key must be bytes or text, not {type(key).__name__}")
    if given.get("codec") == CODEC_AUTO:
        del given["codec"]
    settings = [(name, _spelt(name, value)) for name, value in given.items()]
    for name, text in settings:
        _check_unicode(text, name)
    secret = key.encode() if isinstance(key, str) else None if key is None else bytes(key)
    return _native.Options(settings, secret)


def for_writing(keywords: Mapping[str, Any], known: Collection[str]) -> _native.Options:
    """A key encrypts, as in permafrost-framework, unless `encrypt` or `recipients` is given."""
    names = {name for name, value in keywords.items() if value is not None}
    if names & {"key", "key_file"} and not names & {"encrypt", "recipients"}:
        keywords = {**keywords, "encrypt": True}
    return native(keywords, known)
