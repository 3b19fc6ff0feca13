"""Reading a user's tables."""

from gnnauto.io.tables import load_tables

__all__ = ["load_tables"]
