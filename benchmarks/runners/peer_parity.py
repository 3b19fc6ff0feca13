"""PyG's half of parity.py: cases come on standard input, and results go to standard output."""

import pickle
import sys

import torch
from torch.func import functional_call
from torch_geometric.nn import ChebConv, GATConv
from torch_geometric.utils import get_laplacian, to_dense_adj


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


def chebyshev(variables, edge_index, edge_weight, *, units, K, laplacian, lambda_max):
    x = variables["x"]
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
    layer = {"GATConv": gat, "ChebConv": chebyshev}[case["layer"]]
    out = layer(variables, edge_index, edge_weight, **case["options"])
    out.backward(torch.tensor(case["upstream"]))
    return {"out": out.detach().numpy()} | {k: v.grad.numpy() for k, v in variables.items()}


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    pickle.dump([run(case) for case in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
