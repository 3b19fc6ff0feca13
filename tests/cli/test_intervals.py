import numpy as np
import pytest
from scipy import stats

from gnnauto.cli.intervals import score_interval
from gnnauto.tasks import Labelled, task_for
from gnnauto.tasks.scorer import Scorer


def interval(metric, y, outputs, groups=None):
    scorer = Scorer(metric, task_for(y, y.dtype.kind == "f"), Labelled(np.arange(len(y)), y))
    return score_interval(scorer, outputs, groups)


@pytest.mark.parametrize(("hits", "n"), [(6, 6), (40, 40), (0, 40), (37, 40), (300, 500)])
def test_accuracy_has_about_the_exact_interval(hits, n):
    y = np.arange(n) % 2
    found = interval("accuracy", y, np.eye(2)[np.where(np.arange(n) < hits, y, 1 - y)])
    exact = stats.binomtest(hits, n).proportion_ci()
    assert found == pytest.approx(exact, abs=0.3 * (exact.high - exact.low))
    assert 0 <= found[0] <= hits / n <= found[1] <= 1


@pytest.mark.parametrize("metric", ["roc_auc", "f1", "r2"])
def test_a_perfect_score_has_an_interval(metric):
    y = np.arange(30.0) if metric == "r2" else np.arange(30) % 3 // 2
    low, high = interval(metric, y, y[:, None] if metric == "r2" else np.eye(2)[y])
    assert 0.6 < low < 0.96 and high == 1


def test_copies_of_a_row_add_no_certainty():
    y, guesses, rows = np.arange(50) % 2, np.eye(2)[np.arange(50) % 3 % 2], np.arange(400) % 50
    once = interval("accuracy", y, guesses)
    assert interval("accuracy", y[rows], guesses[rows], rows) == pytest.approx(once, abs=0.02)


def test_r2_is_covered_on_few_rows():
    random = np.random.default_rng(0)
    samples = (random.normal(size=(2, 12)) for _ in range(40))
    ends = np.array([interval("r2", x + noise / 2, x[:, None]) for x, noise in samples])
    assert ((ends[:, 0] < 0.8) & (ends[:, 1] > 0.8)).sum() >= 37
    assert np.median(ends[:, 0]) > -0.3
