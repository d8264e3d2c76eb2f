"""The `heddle` command."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    if sys.argv[1:2] == ["compare"]:
        from heddle import _compare

        sys.exit(_compare.main(sys.argv[2:]))
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "heddle", ["heddle", *sys.argv[1:]])


if __name__ == "__main__":
    main()
