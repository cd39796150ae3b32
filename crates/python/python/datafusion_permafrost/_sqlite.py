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
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from multiprocessing.connection import Connection, Pipe
from typing import Any, ParamSpec, TypeVar

from . import _native
from ._errors import PermafrostWarning

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_CHILD = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"


def kept_apart(
    function: Callable[_Arguments, _Result], paths: Iterable[str], options: Mapping[str, Any]
) -> Callable[_Arguments, _Result]:
    """That native function, run by a child if one of `paths` may be an SQLite file."""
    names_rows = options.get("table") is not None or options.get("query") is not None

    # Its content cannot tell: reading it would drop the locks too.
    def may_be_database(path: str) -> bool:
        suffix = pathlib.Path(path).suffix.lower()
        is_likely = suffix in _SUFFIXES or (names_rows and suffix != ".permafrost")
        return is_likely and "://" not in path and pathlib.Path(path).is_file()

    def in_child(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        result: _Result
        result, error, messages = _ask_child((function.__name__, arguments, keywords))
        for message in messages:
            warnings.warn(message, PermafrostWarning, stacklevel=3)
        if error is not None:
            raise error
        return result

    return in_child if os.name == "posix" and any(map(may_be_database, paths)) else function


def _ask_child(request: object) -> Any:
    ours, theirs = Pipe()
    command = [sys.executable, "-c", _CHILD, str(theirs.fileno()), *map(str, sys.path)]
    # In a session of its own it gets no Ctrl-C, and stops when our end is closed.
    with theirs:
        child = subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True)
    try:
        with ours:
            ours.send(request)
            return ours.recv()
    except (EOFError, ConnectionError):
        raise OSError(f"the process that works on SQLite ended with {child.wait()}") from None
    finally:
        child.wait()


def serve() -> None:
    """Answer one request of the parent."""
    parent = Connection(int(sys.argv[1]))

    def stop_with_parent() -> None:
        parent.poll(None)
        _thread.interrupt_main()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        name, arguments, keywords = parent.recv()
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
