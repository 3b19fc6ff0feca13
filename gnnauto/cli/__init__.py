"""The ``gnnauto`` command. Nothing heavy is imported until the arguments have been read."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from gnnauto.cli.arguments import make_parser
from gnnauto.cli.messages import explain, warn

__all__ = ["main"]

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
