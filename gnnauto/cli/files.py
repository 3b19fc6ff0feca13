"""Writing predictions and text."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from gnnauto.features.parsing import TEXT
from gnnauto.graph import Graph
from gnnauto.storage.atomic import replacing

# Leading apostrophes count too, so that the escape can be undone.
_FORMULA = r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


def write_predictions(
    path: Path, graph: Graph, model: Any, outputs: np.ndarray, **more: Any
) -> None:
    """Write a row for each node: its id, its prediction and any probabilities, then `more`."""
    texts = [as_inert_text(graph.ids)]
    columns: dict[str, Any] = {"id": texts[0]}
    if is_regressor(model):
        names = [f"prediction_{number}" for number in range(outputs.shape[1])]
        columns |= zip(names if len(names) > 1 else ["prediction"], outputs.T, strict=True)
    elif (decided := _decisions(model, graph, outputs)).ndim == 2:  # several labels for each node
        columns |= {f"prediction_{at}": each for at, each in enumerate(decided.T)}
        columns |= {f"probability_{at}": each for at, each in enumerate(outputs.round(8).T)}
    else:
        texts.append(as_inert_text(model.classes_))
        columns["prediction"] = texts[1].array[pd.Index(model.classes_).get_indexer(decided)]
        names = [f"probability_{label}" for label in model.classes_]
        columns |= zip(names, outputs.round(8).T, strict=True)
    table = pd.DataFrame(columns | more)
    # Some spreadsheets also split at these, and would find a formula in the second half.
    may_split = any(cells.str.contains("[;\t\r]").any() for cells in texts)
    quoting: Any = csv.QUOTE_NONNUMERIC if may_split else csv.QUOTE_MINIMAL
    with replacing(path) as stream:
        table.to_csv(stream, index=False, quoting=quoting, lineterminator="\n")


def _decisions(model: Any, graph: Graph, outputs: np.ndarray) -> np.ndarray:
    """Our own models go by `outputs`. Another may not: it could have a tuned threshold."""
    if hasattr(model, "task_"):
        return model.task_.decide(for_decisions(model, outputs))
    return model.predict(graph.nodes())


def for_decisions(model: Any, outputs: np.ndarray) -> np.ndarray:
    """Shift the outputs as AutoGNN does before it decides, if a metric favours rare classes."""
    return model.ensemble_.for_decisions(outputs) if hasattr(model, "ensemble_") else outputs


def as_inert_text(values: np.ndarray) -> pd.Series:
    """Put an apostrophe before what a spreadsheet would run as a formula. Numbers are left."""
    text = pd.Series(values).astype(TEXT)
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)
