"""The families of network. Each one's file holds all that sets it apart from the others."""

from gnnauto.families.base import Family
from gnnauto.families.chebnet import ChebNet
from gnnauto.families.gat import GAT
from gnnauto.families.gcn import GCN
from gnnauto.families.sage import SAGE

__all__ = ["FAMILIES", "Family", "family_named"]

FAMILIES: dict[str, Family] = {family.name: family for family in (GAT(), ChebNet(), GCN(), SAGE())}


def family_named(name: str) -> Family:
    if name not in FAMILIES:
        raise ValueError(f"There is no family {name!r}. Choose from {', '.join(FAMILIES)}.")
    return FAMILIES[name]
