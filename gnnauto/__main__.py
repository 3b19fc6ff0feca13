"""``python -m gnnauto``, the same as the ``gnnauto`` command."""

from gnnauto.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
