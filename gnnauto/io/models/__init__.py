"""Saving and loading models, without pickle."""

from gnnauto.io.models.archive import load, save

__all__ = ["load", "save"]
