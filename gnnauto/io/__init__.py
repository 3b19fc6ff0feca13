"""Reading a user's tables, and saving and loading models."""

from gnnauto.io.models import load, save
from gnnauto.io.tables import load_tables

__all__ = ["load", "load_tables", "save"]
