"""Archives of tables: smaller than Parquet, checked by SHA-256, and queried in place."""

import os

from . import _native
from ._engines import dataset, scan_polars, table_provider
from ._errors import (
    ChangedError,
    ColdError,
    DamagedError,
    LimitError,
    MissingKeyError,
    NewerVersionError,
    NotPermafrostError,
    PermafrostError,
    PermafrostWarning,
    QueryError,
    UnsupportedError,
    WrongKeyError,
)
from ._freezing import freeze
from ._life import (
    add,
    audit,
    check,
    compact,
    diff,
    extract,
    prune,
    repair,
    retrieve,
    salvage,
    verify,
)
from ._options import (
    CODEC_AUTO,
    CODEC_LZMA2,
    CODEC_ZSTD,
    PRED_CATEGORY,
    PRED_DELTA,
    PRED_LAG1,
    PRED_RAW,
    PRED_TS,
    QUANT_HIGH,
    QUANT_LOW,
    QUANT_MEDIUM,
    QUANT_NONE,
)
from ._reading import QueryResult, export, peek, read_table, sql, unfreeze

__version__ = _native.VERSION

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_native.before_fork, after_in_parent=_native.after_fork_in_parent)

# What permafrost-framework calls them for files, generators and URLs.
freeze_file = freeze_stream = freeze_to = freeze
thaw = thaw_from = unfreeze
audit_remote = audit

__all__ = [
    "CODEC_AUTO",
    "CODEC_LZMA2",
    "CODEC_ZSTD",
    "PRED_CATEGORY",
    "PRED_DELTA",
    "PRED_LAG1",
    "PRED_RAW",
    "PRED_TS",
    "QUANT_HIGH",
    "QUANT_LOW",
    "QUANT_MEDIUM",
    "QUANT_NONE",
    "ChangedError",
    "ColdError",
    "DamagedError",
    "LimitError",
    "MissingKeyError",
    "NewerVersionError",
    "NotPermafrostError",
    "PermafrostError",
    "PermafrostWarning",
    "QueryError",
    "QueryResult",
    "UnsupportedError",
    "WrongKeyError",
    "add",
    "audit",
    "audit_remote",
    "check",
    "compact",
    "dataset",
    "diff",
    "export",
    "extract",
    "freeze",
    "freeze_file",
    "freeze_stream",
    "freeze_to",
    "peek",
    "prune",
    "read_table",
    "repair",
    "retrieve",
    "salvage",
    "scan_polars",
    "sql",
    "table_provider",
    "thaw",
    "thaw_from",
    "unfreeze",
    "verify",
]
