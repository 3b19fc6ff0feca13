"""``python -m gnnauto``, the same as the ``gnnauto`` command."""

from gnnauto.cli import program

if __name__ == "__main__":
    raise SystemExit(program())
