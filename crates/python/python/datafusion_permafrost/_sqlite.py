"""Work on an SQLite file, in a process of its own.

The caller may have the file open through `sqlite3`, which is another copy of SQLite than ours.
POSIX locks belong to a process: two copies in one would not exclude each other, and closing the
file in one would drop the locks of the other. Either loses committed rows.
"""

from __future__ import annotations

import _thread
import os
import pathlib
import signal
import stat
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, ParamSpec, TypeVar

from . import _native
from ._errors import PermafrostWarning, UnsupportedError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_CHILD = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"


def kept_apart(
    function: Callable[_Arguments, _Result], paths: Iterable[str], options: Mapping[str, Any]
) -> Callable[_Arguments, _Result]:
    """That native function, run by a child if one of `paths` may be an SQLite file."""

    def in_child(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        result: _Result
        result, error, messages = _ask_child((function.__name__, arguments, keywords))
        for message in messages:
            warnings.warn(message, PermafrostWarning, stacklevel=3)
        if error is not None:
            raise error
        return result

    names_rows = options.get("table") is not None or options.get("query") is not None
    files = [path for path in paths if _is_shared_file(path)]
    # Their content cannot tell: reading it would drop the locks too.
    is_likely = names_rows or any(path.lower().endswith(_SUFFIXES) for path in files)
    return in_child if files and (is_likely or _is_any_open(files)) else function


def check_is_not_in_use(path: str) -> None:
    """For a path that this process is about to open as a plain file."""
    if path.lower().endswith(_SUFFIXES) and _is_shared_file(path) and _is_any_open([path]):
        raise ValueError(
            f"{path}: this program has it open; a database can be only the input of freeze, add "
            "or diff, or the output of export"
        )


def _is_shared_file(path: str) -> bool:
    """Whether it is on this machine, under POSIX, and means the same to a child."""
    is_local = "://" not in path or path.lower().startswith("file:")
    return os.name == "posix" and is_local and not path.startswith(("/dev/fd/", "/proc/self/"))


def _is_any_open(paths: Iterable[str]) -> bool:
    def identity(file: str | int) -> tuple[int, int] | None:
        with suppress(OSError, ValueError):
            found = os.fstat(file) if isinstance(file, int) else pathlib.Path(file).stat()
            return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
        return None

    handles = {identity(int(handle.name)) for handle in pathlib.Path("/dev/fd").glob("*")}
    return not (handles - {None}).isdisjoint(map(identity, paths))


def _ask_child(request: object) -> Any:
    if not sys.executable:
        raise UnsupportedError("work on an SQLite file starts Python, but sys.executable is unset")
    ours, theirs = Pipe()
    command = [sys.executable, "-c", _CHILD, str(theirs.fileno()), *map(str, sys.path)]
    # In a session of its own it gets no Ctrl-C. It stops at a second message, or at our end.
    with theirs:
        child = subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True)
    try:
        ours.send(request)
        return ours.recv()
    except (EOFError, ConnectionError):
        raise OSError(f"the process that works on SQLite ended with {child.wait()}") from None
    finally:
        with ours, suppress(OSError):
            ours.send(None)
        child.wait()


def serve() -> None:
    """Answer one request of the parent."""
    parent = Connection(int(sys.argv[1]))

    def stop_with_parent() -> None:
        parent.poll(None)
        _thread.interrupt_main()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        request = parent.recv()
        if request is None or parent.poll(0):
            return
        name, arguments, keywords = request
        threading.Thread(target=stop_with_parent, daemon=True).start()
        result, error = None, None
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                result = getattr(_native, name)(*arguments, **keywords)
            except Exception as raised:
                error = raised
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        parent.send((result, error, [str(warning.message) for warning in caught]))
    except (KeyboardInterrupt, EOFError, OSError):
        _native.finish_cleanup()
