"""Archives as tables of other engines, each of which is imported only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _native, _options
from ._errors import UnsupportedError
from ._options import Path

if TYPE_CHECKING:
    import polars as pl
    import pyarrow.dataset as ds


def _open(path: Path, options: dict[str, Any]) -> _native.Table:
    return _native.Table(_options.location(path), _options.native(options, _options.READ))


def scan_polars(path: Path, **options: Any) -> pl.LazyFrame:
    """A lazy frame that reads only the columns and chunks that its query needs."""
    from ._polars import scan

    return scan(_open(path, options))


def dataset(path: Path, **options: Any) -> ds.Dataset:
    """A pyarrow dataset, through which DuckDB reads only the columns and chunks that it needs."""
    from ._dataset import ArchiveDataset

    return ArchiveDataset(_open(path, options))


class TableProvider:
    def __init__(self, table: _native.Table) -> None:
        self._table = table

    def __datafusion_table_provider__(self, session: Any) -> object:
        import datafusion

        own = _native.DATAFUSION_VERSION.split(".")[0]
        if datafusion.__version__.split(".")[0] != own:
            message = f"table_provider needs datafusion {own}, not {datafusion.__version__}"
            raise UnsupportedError(f"{message}; any version takes from_arrow(read_table(path))")
        export = getattr(session, "__datafusion_logical_extension_codec__", lambda: session)
        return _native.table_provider(self._table, export())


def table_provider(path: Path, **options: Any) -> TableProvider:
    """A table for `datafusion.SessionContext.register_table`."""
    return TableProvider(_open(path, options))
