"""Saying the library's errors and warnings in the command's terms."""

import ast
import re
import shlex
import sys

from gnnauto.cli.arguments import TABLE_OPTIONS

# Advice that only a Python program can follow, and what to say in its place.
_FOR_PYTHON = {
    r" If there are no labels, pass target=None\.": "",
    r"; load_tables\(.*?\) reads as in training": "",
    "Build it with the same edge_features.*": "Add --edge-features.",
    "Use inductive=False, on .*": "Leave out --inductive.",
    r"or to \[\] if": "or to nothing if",
    "Build it with": "Read it with",
    r"weights=\.\.\.": "weight_column",
}
_OPTIONS = (*TABLE_OPTIONS, "time_budget", "max_trials", "direction", "inductive")
_QUOTED = r"""(?<!\w)'[^']*'|"[^"]*\""""
_VALUE = rf"{_QUOTED}|\[[^\]]*\]|\([^)]*\)|True|False|-?\d+|\.\.\."
# A name that is also a plain word counts only where it is being set.
_NAME = "|".join(
    name if "_" in name else f"(?<=[Ss]et ){name}|{name}(?==| must be)" for name in _OPTIONS
)
_MENTION = re.compile(
    rf"{_QUOTED}|(?<![\w./-])(?P<name>{_NAME}|^target(?=:))\b(?:=(?P<value>{_VALUE}))?"
)


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    if isinstance(error, MemoryError):
        return f"There is not enough memory. {error}"
    if isinstance(error, ValueError | OSError | FloatingPointError | ImportError):
        return in_command_terms(str(error))
    return f"{type(error).__name__}: {error} (set GNNAUTO_TRACEBACK=1 to see where)."


def warn(message: str) -> None:
    print(f"gnnauto: warning: {in_command_terms(message)}", file=sys.stderr)


def in_command_terms(message: str) -> str:
    """Write the library's options as flags. What is quoted is the user's own, and stays."""
    for pattern, replacement in _FOR_PYTHON.items():
        message = re.sub(pattern, replacement, message)
    return _MENTION.sub(lambda hit: _as_flag(*hit.groups()) if hit["name"] else hit[0], message)


def _as_flag(option: str, written: str | None) -> str:
    name = option.replace("edge_feature_columns", "edge_features").replace("_", "-")
    try:
        value = ast.literal_eval(written or "...")
    except (SyntaxError, ValueError):
        return f"--{name} {written}"
    if isinstance(value, bool) or value is ...:
        return f"--no-{name}" if value is False else f"--{name}"
    values = value if isinstance(value, list | tuple) else [value]
    words = " ".join("..." if each is ... else shlex.quote(str(each)) for each in values)
    return f"--{name} {words or 'with nothing after it'}"
