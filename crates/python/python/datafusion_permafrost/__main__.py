"""The `permafrost` command."""

import signal
import sys

from ._native import run_command


def main() -> None:
    # The command handles Ctrl-C itself, and Python would raise it again afterwards.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run_command(["permafrost", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
