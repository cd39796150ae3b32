"""A PostgreSQL server on loopback."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

NOBODY = 65534


def program(name):
    found = [*Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), shutil.which(name)][0]
    if not found:
        end = pytest.fail if os.environ.get("PERMAFROST_TEST_EVERY_STORE") else pytest.skip
        end(f"{name} is not installed")
    return found


@contextlib.contextmanager
def server():
    """Gives its URL."""
    user = NOBODY if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as free:
        if user:
            os.chown(folder, user, user)

        def run(name, *arguments):
            command = [program(name), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "app", "-E", "UTF8", "--locale", "C", "-A", "trust", "-N")
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()
        run("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k '' -F")
        try:
            yield f"postgres://app@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
