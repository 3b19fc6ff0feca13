"""Reading a user's tables."""

from gnnauto.tables.loading import load_tables

__all__ = ["load_tables"]
