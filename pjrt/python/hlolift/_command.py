"""The `hlolift` command, for those who have installed only the wheel."""

import signal
import sys
from pathlib import Path

from . import _native


def main() -> int:
    # Python's own handler would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["hlolift", *sys.argv[1:]], Path(__file__).parent)
