"""PyG's half of parity.py: cases come on standard input, and results go to standard output."""

import pickle
import sys

import torch
from torch.func import functional_call
from torch_geometric.nn import ChebConv, GATConv, GCNConv, GraphConv, SAGEConv
from torch_geometric.utils import add_self_loops, get_laplacian, scatter, to_dense_adj


def gat(variables, edge_index, edge_weight, *, units, heads, merge):
    x = variables["x"]
    parameters = {
        "lin.weight": variables["kernel"].T,
        "att_src": variables["attention"][0, None],
        "att_dst": variables["attention"][1, None],
        "bias": variables["bias"],
    }
    layer = GATConv(x.shape[1], units, heads, concat=merge == "concat")
    return functional_call(layer, parameters, (x, edge_index), strict=True)


def chebyshev(
    variables,
    edge_index,
    edge_weight,
    *,
    units,
    K,
    laplacian="sym",
    lambda_max=None,
    direction=None,
):
    x = variables["x"]
    edge_index = edge_index.flip(0)  # PyG sums degrees by the first row, which must be the targets
    normalization = None if laplacian == "none" else laplacian
    if lambda_max is None and normalization:
        lambda_max = 2.0
    elif lambda_max in (None, "auto"):
        index, values = get_laplacian(edge_index, edge_weight, normalization, num_nodes=len(x))
        lambda_max = torch.linalg.eigvals(to_dense_adj(index, edge_attr=values)[0]).real.max()
    parameters = {f"lins.{k}.weight": kernel.T for k, kernel in enumerate(variables["kernel"])}
    parameters["bias"] = variables["bias"]
    # PyG's default flow multiplies by the transpose, which for "rw" is L D^-1 and not D^-1 L.
    layer = ChebConv(x.shape[1], units, K, normalization, flow="target_to_source")
    arguments = (x, edge_index, edge_weight)
    return functional_call(layer, parameters, arguments, {"lambda_max": lambda_max}, strict=True)


def gcn(variables, edge_index, edge_weight, *, units):
    x = variables["x"]
    if edge_weight is not None:  # PyG's layer keeps the loops that it finds
        edge_index, edge_weight = add_self_loops(edge_index, edge_weight, "mean", len(x))
        edge_weight[edge_weight == 0] = 1  # the loop of a node with no source
    parameters = {"lin.weight": variables["kernel"].T, "bias": variables["bias"]}
    layer = GCNConv(x.shape[1], units)
    return functional_call(layer, parameters, (x, edge_index, edge_weight), strict=True)


def sage(variables, edge_index, edge_weight, *, units, aggregate):
    x = variables["x"]
    weights = variables["kernel"].T, variables["bias"], variables["root_kernel"].T
    if edge_weight is None:
        layer, arguments = SAGEConv(x.shape[1], units, aggregate), (x, edge_index)
        names = "lin_l.weight", "lin_l.bias", "lin_r.weight"
    else:  # GraphConv is SAGEConv with edge weights. Its mean divides by the count, so it sums.
        if aggregate == "mean":
            edge_weight = edge_weight / scatter(edge_weight, edge_index[1])[edge_index[1]]
        layer, arguments = GraphConv(x.shape[1], units), (x, edge_index, edge_weight)
        names = "lin_rel.weight", "lin_rel.bias", "lin_root.weight"
    return functional_call(layer, dict(zip(names, weights, strict=True)), arguments, strict=True)


LAYERS = {"GATConv": gat, "ChebConv": chebyshev, "GCNConv": gcn, "SAGEConv": sage}


def run(case):
    edge_index = torch.tensor(case["edges"].T)
    edge_weight = None if case["weights"] is None else torch.tensor(case["weights"])
    if not case["directed"]:
        edge_index = torch.cat([edge_index, edge_index.flip(0)], dim=1)
        edge_weight = None if edge_weight is None else edge_weight.repeat(2)
    variables = {
        name: torch.tensor(value, dtype=torch.float64, requires_grad=True)
        for name, value in case["variables"].items()
    }
    out = LAYERS[case["layer"]](variables, edge_index, edge_weight, **case["options"])
    out.backward(torch.tensor(case["upstream"]))
    return {"out": out.detach().numpy()} | {k: v.grad.numpy() for k, v in variables.items()}


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    pickle.dump([run(case) for case in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
