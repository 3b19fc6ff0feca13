"""Saving and loading models, without pickle."""

from gnnauto.storage.archive import load, save

__all__ = ["load", "save"]
