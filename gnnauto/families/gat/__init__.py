"""The graph attention network (Veličković et al. 2018)."""

from gnnauto.families.gat.family import GAT, GATOptions
from gnnauto.families.gat.layers import Attention

__all__ = ["GAT", "Attention", "GATOptions"]
