from collections.abc import Sequence
from typing import Any, Self, final

import pyarrow as pa

from ._predicates import Predicate

__all__ = [
    "DATAFUSION_VERSION",
    "VERSION",
    "Frames",
    "Options",
    "Query",
    "Rows",
    "Table",
    "add",
    "after_fork_in_parent",
    "audit",
    "before_fork",
    "check",
    "compact",
    "diff",
    "export",
    "expression_steps",
    "extract",
    "finish_cleanup",
    "freeze_files",
    "freeze_stream",
    "prune",
    "read",
    "repair",
    "retrieve",
    "run_command",
    "salvage",
    "sql",
    "table_provider",
    "verify",
]

VERSION: str
DATAFUSION_VERSION: str

@final
class Options:
    def __new__(cls, settings: Sequence[tuple[str, str]], key: bytes | None) -> Self: ...
    def __getnewargs__(self) -> tuple[list[tuple[str, str]], bytes | None]: ...

@final
class Rows:
    def next_batch(self) -> pa.RecordBatch | None: ...
    def collect(self) -> pa.RecordBatchReader: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

@final
class Table:
    def __new__(cls, path: str, options: Options) -> Self: ...
    def schema(self) -> pa.Schema: ...
    def scan(
        self, columns: Sequence[str], predicate: Predicate | None, limit: int | None
    ) -> Rows: ...

@final
class Query:
    def freeze(self, path: str, options: Options) -> str | None: ...
    def rows(self) -> Rows: ...

def read(
    path: str,
    columns: Sequence[str] | None,
    filters: Sequence[Predicate],
    rows: tuple[int, int] | None,
    options: Options,
) -> Rows: ...
def export(
    paths: tuple[str, str],
    chosen: tuple[Sequence[str] | None, Sequence[Predicate], tuple[int, int] | None],
    condition: str | None,
    target: tuple[str | None, str | None],
    flags: tuple[bool, bool],
    options: Options,
) -> int: ...
def sql(text: str, key_file: str | None) -> Query: ...

@final
class Frames:
    def __new__(cls) -> Frames: ...
    def push(self, batch: Any) -> None: ...
    def freeze(self, left_out: str | None, path: str, options: Options) -> str: ...

def freeze_stream(rows: Any, path: str, options: Options) -> str: ...
def freeze_files(inputs: Sequence[str], path: str, options: Options) -> str: ...
def audit(path: str, key_file: str | None) -> str: ...
def verify(path: str, deep: bool, digest: str | None, options: Options) -> str: ...
def repair(path: str, output: str | None, copies: Sequence[str], overwrite: bool) -> str: ...
def salvage(
    path: str, output: str, keep_partial: bool, overwrite: bool, options: Options
) -> str: ...
def add(
    inputs: Sequence[str],
    folder: str,
    flags: tuple[bool, bool, bool],
    same_content: str | None,
    source_name: str | None,
    options: Options,
) -> str: ...
def check(files: Sequence[str], archive: str, values: bool, options: Options) -> str: ...
def extract(
    path: str, output: str, sources: Sequence[str], overwrite: bool, options: Options
) -> str: ...
def diff(left: str, right: str, by: Sequence[str], options: Options) -> str: ...
def compact(folder: str, key_file: str | None) -> str: ...
def retrieve(
    folder: str,
    condition: str | None,
    restore: tuple[int, str],
    flags: tuple[bool, bool],
    options: Options,
) -> str: ...
def prune(folder: str, delete: bool, key_file: str | None) -> str: ...
def expression_steps(file: bytes) -> list[tuple[str, str]] | None: ...
def table_provider(table: Table, codec: object) -> object: ...
def run_command(arguments: Sequence[str]) -> int: ...
def before_fork() -> None: ...
def finish_cleanup() -> None: ...
def after_fork_in_parent() -> None: ...
