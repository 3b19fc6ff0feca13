"""The ``gnnauto`` command. Nothing heavy is imported until the arguments have been read."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from gnnauto.cli.arguments import make_parser
from gnnauto.cli.messages import explain, warn

__all__ = ["main", "program"]

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's, and give its exit status."""
    parser = make_parser()
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        return 2
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            import_module(f"gnnauto.cli.{args.command}").run(args)
    except KeyboardInterrupt:
        print("gnnauto: interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("GNNAUTO_TRACEBACK"):
            raise
        print(f"gnnauto: error: {explain(error)}", file=sys.stderr)
        return 1
    return 0


def program() -> int:
    """Run the command in a process of its own, which ends next."""
    # Searching the libraries' objects for garbage, as they load and at exit, takes a second.
    gc.set_threshold(50_000)
    status = main()
    gc.freeze()
    return status
