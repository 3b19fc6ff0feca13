"""The peers' mini-batch training, as in their own examples. Each function gives one epoch's."""

import itertools

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from runners import peer_networks, protocol

PARAMS = protocol.MODELS["gat"]
UNITS, HEADS = PARAMS["hidden_size"], PARAMS["heads"]


def _trainer(layers, batches):
    """`batches()` yields logits and labels."""
    optimizer = torch.optim.Adam(
        layers.parameters(), PARAMS["learning_rate"], weight_decay=PARAMS["l2"], fused=True
    )

    def epoch():
        for logits, labels in batches():
            optimizer.zero_grad()
            F.cross_entropy(logits, labels).backward()
            optimizer.step()

    return epoch


def sampled(data):
    """DGL's neighbour sampler, called directly, which is quicker than its DataLoader."""
    from dgl.dataloading import NeighborSampler
    from dgl.nn import GATConv

    x, y = torch.from_numpy(data.features), torch.from_numpy(data.y)
    graph = peer_networks.DGL(data.edges, len(y)).looped_graph.long()  # int32 crashes its blocks
    rates = {"feat_drop": PARAMS["dropout"], "attn_drop": PARAMS["attention_dropout"]}
    first = GATConv(x.shape[1], UNITS, HEADS, **rates, activation=F.elu, allow_zero_in_degree=True)
    last = GATConv(UNITS * HEADS, int(y.max()) + 1, 1, **rates, allow_zero_in_degree=True)
    sampler, train = NeighborSampler(protocol.FANOUT), torch.from_numpy(data.train)

    def batches():
        for seeds in train[torch.randperm(len(train))].split(protocol.NODES_PER_BATCH):
            inputs, _, blocks = sampler.sample_blocks(graph, seeds)
            hidden = first(blocks[0], x.index_select(0, inputs)).flatten(1)
            yield last(blocks[1], hidden).flatten(1), y[seeds]

    return _trainer(nn.ModuleList([first, last]), batches)


def whole_graphs(data):
    """PyG's loader of disjoint unions. Self-loops are added once, beforehand."""
    from torch_geometric.data import Data
    from torch_geometric.loader import DataLoader
    from torch_geometric.nn import GATConv, global_mean_pool

    x = torch.from_numpy(data.features)
    edges = peer_networks.PyG(data.edges, len(x)).looped_index
    cuts = np.searchsorted(edges[1].numpy(), data.offsets)
    graphs = [
        Data(x[low:high], edges[:, cuts[at] : cuts[at + 1]] - low, y=torch.tensor([data.y[at]]))
        for at, (low, high) in enumerate(itertools.pairwise(data.offsets))
    ]
    convolutions = [
        GATConv(width, UNITS, HEADS, dropout=PARAMS["attention_dropout"], add_self_loops=False)
        for width in (x.shape[1], UNITS * HEADS)
    ]
    head, drop = nn.Linear(UNITS * HEADS, int(data.y.max()) + 1), nn.Dropout(PARAMS["dropout"])
    loader = DataLoader(graphs, protocol.GRAPHS_PER_BATCH, shuffle=True)

    def batches():
        for batch in loader:
            hidden = batch.x
            for layer in convolutions:
                hidden = F.elu(layer(drop(hidden), batch.edge_index))
            yield head(drop(global_mean_pool(hidden, batch.batch, batch.num_graphs))), batch.y

    return _trainer(nn.ModuleList([*convolutions, head]), batches)
