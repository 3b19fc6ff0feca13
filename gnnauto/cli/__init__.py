"""The ``gnnauto`` command. Nothing heavy is imported until the arguments have been read."""

import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from gnnauto.cli.arguments import make_parser

__all__ = ["main"]

_INTERRUPTED = 130
_OPTION = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|(?<![\w./-])"""
    r"(id_column|(?:feature|edge|edge_feature)_columns|weight_column|time_budget|max_trials|^target(?=:))\b"
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, by default the process's, and give its exit status."""
    parser = make_parser()
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        return 2
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            import_module(f"gnnauto.cli.{args.command}").run(args)
    except KeyboardInterrupt:
        print("gnnauto: interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("GNNAUTO_TRACEBACK"):
            raise
        print(f"gnnauto: error: {_explain(error)}", file=sys.stderr)
        return 1
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}"
    if isinstance(error, ValueError | OSError | FloatingPointError):
        return _in_command_terms(str(error))
    return f"{type(error).__name__}: {error} (set GNNAUTO_TRACEBACK=1 to see where)."


def _in_command_terms(message: str) -> str:
    """Write the library's option names as flags. What is quoted is the user's own, and stays."""
    message = message.replace(" If there are no labels, pass target=None.", "")
    message = re.sub("Build it with the same edge_features.*", "Add --edge-features.", message)
    return _OPTION.sub(lambda hit: _as_flag(hit[1]) if hit[1] else hit[0], message)


def _as_flag(option: str) -> str:
    return "--" + option.replace("edge_feature_columns", "edge_features").replace("_", "-")


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"gnnauto: warning: {_in_command_terms(str(message))}", file=sys.stderr)
