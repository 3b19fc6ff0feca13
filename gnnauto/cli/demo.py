"""``gnnauto demo``."""

import shlex
from argparse import Namespace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.cli import fit
from gnnauto.cli.files import write_text
from gnnauto.cli.outputs import claiming
from gnnauto.datasets import make_fraud_rings
from gnnauto.tables.summary import say

_FEATURES = ("balance", "inflow", "outflow", "night_use", "cash_use", "new_payees")


def fraud_tables(n_accounts: int = 2000) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give generated accounts, a fifth of them with no label, and the payments among them."""
    rings = make_fraud_rings(n_accounts, n_features=len(_FEATURES))
    ids = np.array([f"A{number:04}" for number in range(n_accounts)])
    accounts = pd.DataFrame(rings.graph.features, columns=_FEATURES).round(3)
    accounts.insert(0, "account", ids)
    accounts["label"] = np.where(rings.y, "fraud", "honest")
    accounts.loc[rings.test, "label"] = ""
    links = sp.triu(rings.graph.incoming, format="coo")
    return accounts, pd.DataFrame({"payer": ids[links.row], "payee": ids[links.col]})


def run(args: Namespace) -> None:
    args.nodes, args.edges, args.target = args.out / "nodes.csv", args.out / "edges.csv", "label"
    tables = [args.nodes, args.edges]
    with claiming([*tables, *(args.out / name for name in fit.OUTPUTS)], [], args.overwrite):
        for path, table in zip(tables, fraud_tables(), strict=True):
            write_text(path, table.to_csv(index=False, lineterminator="\n"))
        say("Wrote generated accounts and payments, in which some accounts form fraud rings.")
        say("For tables like these, the command is:\n")
        say(f"    gnnauto fit {shlex.join(path.as_posix() for path in tables)} --target label\n")
        fit.fit(args)
