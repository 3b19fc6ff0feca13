"""The page that ``gnnauto fit`` writes: one file, with no script and nothing to fetch."""

import base64
import io
import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from gnnauto.inspection.unwrap import find_network
from gnnauto.plot import inspections, models, searches
from gnnauto.plot.style import score_format
from gnnauto.tasks import Labelled

_ROWS_SHOWN = 10
_FEATURES_SHOWN = 15
_PARAMETERS_SHOWN = 24
_WIDE, _HALF = 10.4, 5.0
# The browser sets the text, since it has fonts for every script that a label may be in.
_STYLE = {"svg.fonttype": "none", "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"]}
# What tells networks apart at a glance. The best one's other parameters are listed below them.
_HEADLINE = ("n_layers", "hidden_size", "heads", "K", "dropout", "l2", "learning_rate")


def render_report(
    model: Any, metrics: dict[str, Any], shown: Labelled, predicted: np.ndarray
) -> str:
    """Give the HTML.

    `metrics` is the content of metrics.json, `shown` the test nodes or else the training nodes,
    and `predicted` the model's predictions for them.
    """
    is_search = hasattr(model, "best_params_")
    trials = searches.scored_trials(model) if is_search else None
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        pictures = _model_pictures(model, shown, predicted, metrics.get("classes"))
        if metrics["score"] is not None:
            pictures["baselines"] = _baselines_picture(metrics)
        if rows := metrics.get("importance", [])[:_FEATURES_SHOWN]:
            height = 0.8 + 0.26 * len(rows)
            pictures["importance"] = _on_axes(
                _WIDE, height, inspections.importance, pd.DataFrame(rows)
            )
        if trials is not None:
            pictures |= _search_pictures(model, trials)
    pages = Environment(
        loader=PackageLoader("gnnauto.plot", "."), autoescape=True, undefined=StrictUndefined
    )
    scores = [row["score"] for row in (metrics, *metrics.get("baselines", []))]
    like_score = score_format(scores) if metrics["score"] is not None else ".4g"
    pages.filters |= {
        "score": lambda value: format(value, like_score),
        "percent": "{:.1%}".format,
        "figure": lambda value: format(value, score_format([value])),
        "share": "{:.3f}".format,
        "thousands": "{:,}".format,
    }
    best = getattr(model, "best_params_", {})
    return pages.get_template("report.html").render(
        m=metrics,
        pictures=pictures,
        trials=[] if trials is None else _leading_rows(trials),
        n_trials=0 if trials is None else len(trials),
        best_params=searches.describe(best, sorted(best)),
        most_classes=models.MOST_CLASSES,
        **_describe_ensemble(model),
    )


def _picture(width: float, height: float, draw: Callable[[Figure], Any]) -> str:
    figure = Figure((width, height), layout="constrained")
    draw(figure)
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _on_axes(width: float, height: float, draw: Callable[..., Any], *args: Any) -> str:
    return _picture(width, height, lambda figure: draw(*args, ax=figure.add_subplot()))


def _baselines_picture(metrics: dict[str, Any]) -> str:
    own = {name: metrics[name] for name in ("model", "score", "interval")} | {"uses_graph": True}
    rows = pd.DataFrame([own, *metrics["baselines"]]).sort_values("score", ascending=False)
    draw = partial(searches.compare_scores, label=f"{metrics['metric']} on the test nodes")
    return _on_axes(_WIDE, 1.0 + 0.3 * len(rows), draw, rows)


def _describe_ensemble(model: Any) -> dict[str, Any]:
    """Give the share of each kind of member, and that of the best network, which may be 0."""
    if not hasattr(model, "ensemble_"):
        return {"shares": {}, "network_share": None}
    board = model.leaderboard_
    shares = board.groupby("model")["weight"].sum().sort_values(ascending=False)
    return {
        "shares": shares[shares > 0].to_dict(),
        "network_share": next(iter(board.loc[~board["baseline"], "weight"]), 0),
    }


def _model_pictures(
    model: Any, shown: Labelled, predicted: np.ndarray, classes: list[Any] | None
) -> dict[str, str]:
    height = 3.4 if classes and len(classes) <= 4 else 4.6
    name, draw = (
        ("confusion", models.draw_confusion) if classes else ("predicted", models.draw_predicted)
    )
    pictures = {name: _on_axes(_HALF, height, draw, shown.y, predicted)}
    if find_network(model) is not None:
        pictures["curves"] = _on_axes(_HALF, 3.2, models.learning_curves, model)
        pictures["embeddings"] = _on_axes(_HALF, height, models.embeddings, model, shown.X, shown.y)
    return pictures


def _search_pictures(model: Any, trials: pd.DataFrame) -> dict[str, str]:
    pictures = {"time": _on_axes(_HALF, 3.2, searches.score_over_time, model)}
    if n_varied := min(len(searches.scores_by_parameter(trials)), _PARAMETERS_SHOWN):
        pictures["parameters"] = _picture(
            _WIDE,
            2.1 * math.ceil(n_varied / 4),
            lambda figure: searches.parameter_effects(model, top=n_varied, figure=figure),
        )
    return pictures


def _leading_rows(trials: pd.DataFrame) -> list[dict[str, Any]]:
    """Give the best trials, the rest of the ensemble, and the best that ignores the graph."""
    is_shown = (trials.index < _ROWS_SHOWN) | (trials.get("weight", 0) > 0)
    is_shown |= ~trials["uses_graph"].duplicated()
    return [
        {**row, "rank": rank + 1, "settings": searches.describe(row["params"], _HEADLINE)}
        for rank, row in trials[is_shown].to_dict("index").items()
    ]
