"""Pictures of a search: AutoGNN, TunerSearchCV or one of scikit-learn's."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from gnnauto.plot.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    as_label,
    new_figure,
    score_format,
    tidy_axes,
)
from gnnauto.search.fitting import final_step

_SCORE = "validation score"
_PANELS_IN_ROW = 4
_MOST_LEVELS = 6


def scored_trials(search: Any) -> pd.DataFrame:
    """Give the trials that have a score, best first, under the names of ``leaderboard_``."""
    search = final_step(search)[1]
    check_is_fitted(search)
    if hasattr(search, "leaderboard_"):
        board = search.leaderboard_
    elif "mean_test_score" in (results := getattr(search, "cv_results_", {})):
        seconds = (results["mean_fit_time"] + results["mean_score_time"]) * search.n_splits_
        family = type(final_step(search.estimator)[1]).__name__
        board = pd.DataFrame(
            {
                "model": re.sub("(Classifier|Regressor)$", "", family),
                "uses_graph": True,
                "baseline": False,
                "score": results["mean_test_score"],
                "seconds": seconds,
                "finished_at": results.get("finished_at", np.cumsum(seconds)),
                "params": results["params"],
            }
        )
    else:
        raise TypeError(
            "This picture needs a search with one metric, such as AutoGNNClassifier or "
            f"TunerSearchCV; got {type(search).__name__}."
        )
    board = board[np.isfinite(board["score"])]
    return board.sort_values("score", ascending=False, kind="stable").reset_index(drop=True)


def varied_parameters(trials: pd.DataFrame) -> list[str]:
    """Name the parameters in which the networks differ."""
    values: dict[str, set[str]] = {}
    for params in trials.loc[~trials["baseline"], "params"]:
        for name, value in params.items():
            values.setdefault(name, set()).add(repr(value))
    return [name for name, seen in values.items() if len(seen) > 1]


def compare_scores(rows: pd.DataFrame, ax: Axes | None, label: str = _SCORE) -> Axes:
    """Draw a dot for each row's "score", by "model" and "uses_graph", on any "interval"."""
    ax = tidy_axes(ax, "both", height=1.2 + 0.3 * len(rows))
    places, scores = np.arange(len(rows)), rows["score"].to_numpy(float)
    colours = [BLUE if uses_graph else ORANGE for uses_graph in rows["uses_graph"]]
    if "interval" in rows:
        lows, highs = np.array(rows["interval"].tolist()).T
        ax.hlines(places, lows, highs, colours, linewidth=5, alpha=0.3)
    ax.scatter(scores, places, 55, colours, zorder=3)
    ax.set_yticks(places, [as_label(name, 40) for name in rows["model"]])
    ax.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))
    figures = ax.secondary_yaxis("right")
    figures.set_yticks(places, [format(score, score_format(scores)) for score in scores], color=INK)
    figures.spines["right"].set_visible(False)
    figures.tick_params(length=0)
    if rows["uses_graph"].nunique() > 1:
        keys = [Patch(color=BLUE, label="with the graph"), Patch(color=ORANGE, label="without")]
        _legend_above(ax, handles=keys)
    return ax


def graph_gain(model: Any, *, ax: Axes | None = None) -> Axes:
    """Compare the best score of each kind of model, with the graph and without.

    Parameters
    ----------
    model : AutoGNNClassifier or AutoGNNRegressor
        Fitted.
    ax : matplotlib Axes, optional
    """
    trials = scored_trials(model)
    if not trials["baseline"].any():
        raise TypeError(
            "graph_gain needs an AutoGNNClassifier or AutoGNNRegressor, for its baselines."
        )
    return compare_scores(trials.drop_duplicates("model"), ax)


def leaderboard(search: Any, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Show the scores of the best trials.

    Parameters
    ----------
    search : AutoGNN, TunerSearchCV or a scikit-learn search
        Fitted.
    top : int, default=15
        How many to show.
    ax : matplotlib Axes, optional
    """
    trials = scored_trials(search)
    varied, best = varied_parameters(trials), trials.head(top)
    if trials["model"].nunique() == 1 and 0 < len(varied) <= 2:
        names = [describe(params, varied) for params in best["params"]]
    else:
        names = [f"{rank}. {name}" for rank, name in enumerate(best["model"], 1)]
    return compare_scores(best.assign(model=names), ax)


def describe(params: dict[str, Any], names: Sequence[str]) -> str:
    shown = {name.rpartition("__")[2]: params[name] for name in names if name in params}
    return ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in shown.items()
    )


def score_over_time(search: Any, *, ax: Axes | None = None) -> Axes:
    """Show each trial's score at the time it ended, and the best so far.

    Parameters
    ----------
    search : AutoGNN, TunerSearchCV or a scikit-learn search
        Fitted. For scikit-learn's, the time is that of one trial after another.
    ax : matplotlib Axes, optional
    """
    trials = scored_trials(search).sort_values("finished_at")
    ax = tidy_axes(ax)
    best = trials["score"].cummax()
    ax.step(trials["finished_at"], best, INK, where="post", linewidth=1.2, label="best so far")
    kinds = trials["model"].mask(trials["baseline"], "baselines")
    colours = dict(zip(sorted(set(kinds) - {"baselines"}), COLOURS[::2], strict=False))
    for kind, rows in trials.groupby(kinds):
        colour = colours.get(kind, GREY)
        ax.scatter(rows["finished_at"], rows["score"], 28, colour, label=kind, zorder=3)
    ax.set(xlabel="seconds", ylabel=_SCORE)
    ax.set_xlim(left=0)
    _legend_above(ax)
    return ax


def parameter_effects(search: Any, *, top: int = 12, figure: Figure | None = None) -> Figure:
    """Show the networks' scores against each parameter, the most telling parameter first.

    A dash marks the median. Trials change several parameters at once, so a trend is only a hint.

    Parameters
    ----------
    search : AutoGNN, TunerSearchCV or a scikit-learn search
        Fitted.
    top : int, default=12
        The most parameters to show.
    figure : matplotlib Figure, optional
        It is given a panel for each parameter.
    """
    if not (panels := scores_by_parameter(scored_trials(search))):
        raise ValueError("No parameter differs among the networks that this search scored.")
    names = sorted(panels, key=lambda name: -_share_explained(panels[name]))[:top]
    n_columns = min(_PANELS_IN_ROW, len(names))
    n_rows = math.ceil(len(names) / n_columns)
    figure = new_figure(2.7 * n_columns, 2.2 * n_rows) if figure is None else figure
    grid = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False)
    for ax, name in zip(grid.flat, names, strict=False):
        _draw_levels(tidy_axes(ax), panels[name])
        ax.set_title(as_label(name, 30), fontsize=10, fontweight="bold", color=INK)
    for ax in grid.flat[len(names) :]:
        ax.remove()
    figure.supylabel(_SCORE, fontsize=10)
    return figure


def scores_by_parameter(trials: pd.DataFrame) -> dict[str, dict[str, np.ndarray]]:
    networks = trials[~trials["baseline"]]
    panels = {}
    if networks["model"].nunique() > 1:
        panels["model"] = _levels(networks["model"].tolist(), networks["score"])
    for name in varied_parameters(trials):
        rows = networks[[name in params for params in networks["params"]]]
        panels[name] = _levels([params[name] for params in rows["params"]], rows["score"])
    return panels


def _levels(values: list[Any], scores: pd.Series) -> dict[str, np.ndarray]:
    """Group the scores by value, in order; by ranges of it if it takes many."""
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        keys = pd.Series(values, dtype=float)
        if keys.nunique() > _MOST_LEVELS:
            keys = pd.qcut(keys.rank(method="dense"), 3, labels=False, duplicates="drop")
    else:
        keys = pd.Series(map(str, values))
    levels: dict[str, np.ndarray] = {}
    for rows in keys.groupby(keys).indices.values():
        held = [values[row] for row in rows]
        ends = [held[0]] if len(set(map(str, held))) == 1 else [min(held), max(held)]
        name = " –\n".join(as_label(end, 14) for end in ends)
        levels[name + " " * len(levels) * (name in levels)] = scores.to_numpy()[rows]
    return levels


def _share_explained(levels: dict[str, np.ndarray]) -> float:
    """Give the adjusted R² of the scores by level, so that many levels earn nothing."""
    scores = np.concatenate(list(levels.values()))
    if len(scores) == len(levels) or not scores.var():
        return 0.0
    within = sum(len(each) * each.var() for each in levels.values()) / (len(scores) - len(levels))
    return float(1 - within / scores.var(ddof=1))


def _draw_levels(ax: Axes, levels: dict[str, np.ndarray]) -> None:
    for place, scores in enumerate(levels.values()):
        offsets = np.random.default_rng(0).uniform(-0.15, 0.15, len(scores)) * (len(scores) > 1)
        ax.scatter(place + offsets, scores, 18, BLUE, alpha=0.6, linewidths=0, zorder=3)
        ax.hlines(np.median(scores), place - 0.3, place + 0.3, INK, linewidth=1.5)
    crowded = len(levels) * max(len(name.partition("\n")[0]) for name in levels) > 28
    ax.set_xticks(range(len(levels)), list(levels), fontsize=8.5, rotation=30 * crowded)
    ax.set_xlim(-0.6, len(levels) - 0.4)
    ax.yaxis.set_major_locator(MaxNLocator(4))


def _legend_above(ax: Axes, **options: Any) -> None:
    options |= {"handlelength": 1, "handletextpad": 0.4, "columnspacing": 1, "fontsize": 9}
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, **options)
