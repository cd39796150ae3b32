"""Run with `PERMAFROST_BIN=target/debug/permafrost pytest tests/python`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))


@pytest.fixture(autouse=True)
def no_ambient_key(monkeypatch):
    """Both programs take an encryption key from the environment."""
    monkeypatch.delenv("PERMAFROST_KEY", raising=False)


@pytest.fixture(scope="session")
def run():
    """Run our program, which must succeed."""
    binary = os.environ.get("PERMAFROST_BIN")
    if not binary:
        pytest.fail("set PERMAFROST_BIN to the path of the permafrost program")

    def run_binary(*arguments):
        result = subprocess.run([binary, *map(str, arguments)], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    return run_binary
