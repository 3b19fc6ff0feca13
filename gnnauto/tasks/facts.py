"""Cheap facts about the training data, from which "auto" defaults are settled."""

from typing import NamedTuple


class Facts(NamedTuple):
    wide: bool = False
    """There are so many features, such as words, that many can be dropped."""
    few_labels: bool = False
    """There are so few labels that the network has to be held back."""
    lean_on_graph: bool = False
    """Labels are few, and nothing speaks against linked nodes sharing a class."""
    consistency: float = 0.0
    """The term helps where dropout is strong and labels few, but costs a whole-graph epoch."""
    whole_graphs: bool = False
