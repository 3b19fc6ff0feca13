"""KerasTuner's oracles, asked for one trial at a time. All use of its private hooks is here.

The oracles search the unit cube, one axis for each hyperparameter, and the space maps a point to
parameters. So values of any type can be searched, and a trial is stored as plain numbers. They are
asked through ``populate_space``: ``create_trial`` and ``end_trial`` would write to disk, keep the
oracle alive for ever and give up at the third failure in a row.

Importing this module imports Keras.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import keras_tuner
import numpy as np
from keras_tuner.engine.trial import Trial as OracleTrial
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from gnnauto.search.fingerprint import fingerprint
from gnnauto.search.space import Space
from gnnauto.search.trial import Trial

Point = dict[str, float]

HALVING_FACTOR = 3
# Draws that find nothing new before a space counts as exhausted.
_MAX_COLLISIONS = 400
_N_CANDIDATES = 128
# A Gaussian process costs the cube of its points.
_MAX_MODELLED_TRIALS = 200


class _PointReader(keras_tuner.HyperParameters):
    """The ``hp`` that a space is called with: it answers from a point of the unit cube.

    A list that holds what `choices` has under its name answers with that, wherever it now stands.
    """

    def __init__(
        self, point: Point, rng: np.random.Generator, choices: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.choices = choices or {}
        self.point = point
        self.rng = rng
        self.used: Point = {}
        self.declared: set[str] = set()

    def Choice(
        self,
        name: str,
        values: Sequence[Any],
        ordered: bool | None = None,
        default: Any = None,
        parent_name: str | None = None,
        parent_values: Any = None,
    ) -> Any:
        """Unlike KerasTuner's own, take values of any type and return them unchanged."""
        name = self._get_name(name)
        with self._maybe_conditional_scope(parent_name, parent_values):
            position = self._position(name)
        if position is None:
            return None
        index = min(int(position * len(values)), len(values) - 1)
        if name in self.choices and not _is_same(values[index], wanted := self.choices[name]):
            index = next((at for at, each in enumerate(values) if _is_same(each, wanted)), index)
        self.used[name] = (index + 0.5) / len(values)
        value = values[index]
        self.values[name] = value.item() if isinstance(value, np.generic) else value
        return self.values[name]

    def _retrieve(self, hp: Any) -> Any:
        position = self._position(hp.name)
        if position is None:
            return None
        self.used[hp.name] = position
        is_fixed = isinstance(hp, keras_tuner.engine.hyperparameters.Fixed)
        below_one = min(position, 1 - 1e-9)  # at 1, a logarithmic Int passes its maximum
        self.values[hp.name] = hp.value if is_fixed else hp.prob_to_value(below_one)
        return self.values[hp.name]

    def _position(self, name: str) -> float | None:
        self.declared.add(name)
        if not self._conditions_are_active(self._conditions):
            return None
        if name not in self.point:
            self.point[name] = float(self.rng.random())
        return self.point[name]

    def _exists(self, name: str, conditions: Any = None) -> bool:
        return name in self.declared


def _is_same(option: Any, wanted: Any) -> bool:
    return (option is None or np.isscalar(option)) and bool(option == wanted)


class _Steered(keras_tuner.Oracle):
    """Takes given points first, and scorers repeats by the parameters that a point stands for."""

    chooser: "Chooser"
    given: Point | None = None

    def _random_values(self) -> Point | None:
        return super()._random_values() if self.given is None else dict(self.given)

    def _duplicate(self, values: Point) -> bool:
        return not self.chooser.is_wanted(values)


class _Random(_Steered, keras_tuner.oracles.RandomSearchOracle):
    pass


class _Hyperband(_Steered, keras_tuner.oracles.HyperbandOracle):
    n_configurations: float = math.inf

    def _get_size(self, bracket_num: int, round_num: int) -> int:
        # A first rung larger than the whole space would never fill, so nothing would be promoted.
        size = super()._get_size(bracket_num, round_num)
        return math.ceil(min(size, self.n_configurations / self.factor**round_num))


class _Bayesian(_Steered, keras_tuner.oracles.BayesianOptimizationOracle):
    """The stock Gaussian process and confidence bound, at a hundredth of the cost.

    The bound is evaluated on one batch of candidates, most of them near the best trials, in place
    of 50 runs of L-BFGS that take as long as training a network.
    """

    local_share = 0.5

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        done = [trial for trial in self.trials.values() if trial.status == "COMPLETED"]
        if self.given is not None or len(done) < self.num_initial_points:
            return self._random_populate_space()
        done.sort(key=lambda trial: -trial.score)
        candidates = self._candidates([trial.hyperparameters.values for trial in done[:6]])
        self._fit_process(done[:: math.ceil(len(done) / _MAX_MODELLED_TRIALS)])
        mean, deviation = self.gpr.predict(self._vectors(candidates), return_std=True)
        for index in np.argsort(-(mean + self.beta * deviation), kind="stable"):
            if not self._duplicate(candidates[index]):
                return {"status": "RUNNING", "values": candidates[index]}
        return self._random_populate_space()

    def _candidates(self, leaders: list[Point]) -> list[Point]:
        rng = self.chooser.rng
        candidates = []
        for _ in range(_N_CANDIDATES):
            point: Point = {}
            if rng.random() < self.local_share:
                point = dict(leaders[min(rng.geometric(0.3), len(leaders)) - 1])
                for name in rng.permutation(list(point))[: rng.integers(1, 5)]:
                    point[name] = float(np.clip(rng.normal(point[name], 0.25), 0, 1))
            candidates.append(self.chooser.read(point)[0])
        return candidates

    def _fit_process(self, done: list[OracleTrial]) -> None:
        # Ranks, because one diverged trial would flatten all differences between the others.
        ranks = stats.rankdata([trial.score for trial in done])
        # A running trial counts as middling, which sends parallel trials elsewhere.
        running = list(self.ongoing_trials.values())
        scores = np.append(stats.norm.ppf(ranks / (len(done) + 1)), np.zeros(len(running)))
        vectors = self._vectors([trial.hyperparameters.values for trial in done + running])
        diagonal = math.sqrt(vectors.shape[1])
        processes = [
            GaussianProcessRegressor(
                Matern(scale * diagonal, nu=2.5), alpha=self.alpha, optimizer=None, random_state=0
            ).fit(vectors, scores)
            for scale in (0.15, 0.3, 0.6)
        ]
        self.gpr = max(processes, key=lambda process: process.log_marginal_likelihood_value_)

    def _vectors(self, points: list[Point]) -> np.ndarray:
        axes = self.hyperparameters.space
        return np.array([[point.get(axis.name, 0.5) for axis in axes] for point in points])


class Chooser:
    """Chooses trials with one of KerasTuner's oracles, and never the same parameters twice.

    Parameters
    ----------
    oracle : {"bayesian", "hyperband", "random"}
    space : function ``hp -> dict of parameters``
    seed : int
        With the scores told so far, it fixes every choice.
    n_rungs : int
        Hyperband's number of training lengths.
    starts : points
        Tried first.
    is_allowed : function ``parameters -> bool``
        Rules out configurations, for example for their cost.
    cautious : bool
        Keep the Bayesian oracle near the best trials: right when ``starts`` are good and a trial
        far from them is dear.
    """

    def __init__(
        self,
        oracle: str,
        space: Space,
        seed: int,
        *,
        n_rungs: int = 1,
        starts: Iterable[Point] = (),
        is_allowed: Callable[[dict[str, Any]], bool] | None = None,
        cautious: bool = False,
    ) -> None:
        self.space = space
        self.seed = seed
        self.rng = np.random.default_rng(seed)
        self.starts = deque(dict(point) for point in starts)
        self.is_allowed = is_allowed
        self.tried: set[str] = set()
        self.unfinished: dict[int, Trial] = {}
        # Each chosen trial's parameters and choices, which its promotion keeps.
        self.configurations: dict[int, tuple[dict[str, Any], dict[str, Any]]] = {}
        self.axes = keras_tuner.HyperParameters()
        if not self.read({})[0]:
            raise ValueError("The space has nothing to search: give it at least one parameter.")
        shared = {
            "objective": keras_tuner.Objective("score", "max"),
            "hyperparameters": self.axes,
            "seed": 1,  # Unseeded, an oracle would draw from Python's global generator.
        }
        self.oracle: Any
        if oracle == "hyperband":
            self.oracle = _Hyperband(
                max_epochs=HALVING_FACTOR ** (n_rungs - 1),
                factor=HALVING_FACTOR,
                hyperband_iterations=None,
                **shared,
            )
            sample = {fingerprint(self.read({})[1]) for _ in range(_MAX_COLLISIONS)}
            self.oracle.n_configurations = len(sample)
        elif oracle == "bayesian":
            n_random = 3 if cautious else int(np.clip(len(self.axes.space) + 2, 4, 8))
            self.oracle = _Bayesian(
                num_initial_points=n_random, alpha=0.1, beta=1.0 if cautious else 1.5, **shared
            )
            self.oracle.local_share = 0.95 if cautious else 0.5
        else:
            self.oracle = _Random(**shared)
        self.oracle.chooser = self
        self.oracle._max_collisions = _MAX_COLLISIONS

    @property
    def n_chosen(self) -> int:
        return len(self.oracle.trials)

    def read(
        self, point: Point, choices: Mapping[str, Any] | None = None
    ) -> tuple[Point, dict[str, Any], dict[str, Any]]:
        """Return the coordinates that the space used, its parameters, and what `hp` answered.

        Coordinates that ``point`` lacks are drawn, and added to it.
        """
        reader = _PointReader(point, self.rng, choices)
        params = self.space(reader)
        if not isinstance(params, Mapping):
            raise TypeError(
                f"The space must return a dict of parameters; it returned {type(params).__name__}."
            )
        for name in reader.used:
            if name not in self.axes.values:
                self.axes.Float(name, 0, 1, default=0.5)
        return reader.used, dict(params), reader.values

    def is_wanted(self, point: Point) -> bool:
        params = self.read(point)[1]
        if self.is_allowed is not None and not self.is_allowed(params):
            return False
        return fingerprint(params) not in self.tried

    def ask(self, max_trials: int | None = None) -> Trial | None:
        """Return the next trial; None if there is none until another ends, or none at all."""
        if self.unfinished:
            return self.unfinished.pop(min(self.unfinished))
        if max_trials is not None and self.n_chosen >= max_trials:
            return None
        return self._choose(None)

    def tell(self, trial: Trial) -> None:
        """Report a trial's end. One without a score ranks last, and so costs no promotion."""
        ended = self.oracle.ongoing_trials.pop(str(trial.number))
        ended.status, ended.score = "COMPLETED", trial.score if trial.scored else -math.inf
        trial.n_chosen = self.n_chosen

    def replay(self, history: Sequence[Trial]) -> None:
        """Go through an earlier run's trials, in the order in which they ended.

        They keep their parameters, even if the space has changed since. Trials that were running
        when it was killed are asked for again first.
        """
        points = {}
        for trial in history:
            points[trial.number], params, _ = self.read(dict(trial.point), trial.choices)
            trial.params = trial.params or params
            self.configurations[trial.number] = trial.params, trial.choices
            self.tried.add(fingerprint(trial.params))
        for trial in history:
            while self.n_chosen < trial.n_chosen:
                chosen = self._choose(points.get(self.n_chosen))
                if chosen is None:
                    return
                self.unfinished[chosen.number] = chosen
            del self.unfinished[trial.number]
            self.tell(trial)

    def _choose(self, given: Point | None) -> Trial | None:
        number = self.n_chosen
        # A stream for each trial: a resumed search goes on as the first would have.
        self.rng = np.random.default_rng([self.seed, number])
        self.oracle._seed_state = int(self.rng.integers(2**62))
        while given is None and self.starts:
            start = self.starts.popleft()
            given = start if self.is_wanted(start) else None
        self.oracle.given = given
        answer = self.oracle.populate_space(str(number))
        if answer["status"] != "RUNNING":
            return None
        values = answer["values"]
        point, params, choices = self.read(values)
        trial = Trial(number, point)
        if "tuner/epochs" in values:
            trial.share = values["tuner/epochs"] / self.oracle.max_epochs
            trial.parent = int(values["tuner/trial_id"]) if values["tuner/round"] else None
        if trial.parent is not None:
            params, choices = self.configurations[trial.parent]
        trial.params, trial.choices = self.configurations.setdefault(
            number, (dict(params), choices)
        )
        self.tried.add(fingerprint(trial.params))
        record = OracleTrial(keras_tuner.HyperParameters(), trial_id=str(number))
        record.hyperparameters.values = dict(point)
        self.oracle.trials[record.trial_id] = self.oracle.ongoing_trials[record.trial_id] = record
        return trial

    def may_be_promoted(self) -> set[int]:
        """Return the trials that Hyperband could still go on from."""
        waiting = set()
        for bracket in getattr(self.oracle, "_brackets", ()):
            rounds = bracket["rounds"]
            for rung in range(1, len(rounds)):
                if len(rounds[rung]) < self.oracle._get_size(bracket["bracket_num"], rung):
                    waiting |= {int(entry["id"]) for entry in rounds[rung - 1]}
        return waiting


def read_point(space: Space, point: Point) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a space's parameters at a point, and what its `hp` answered."""
    reader = _PointReader(dict(point), np.random.default_rng(0))
    return dict(space(reader)), reader.values


def sample_space(space: Space) -> list[Any]:
    """Return what a space gives at many fixed points, which tells it however it is written."""
    rng = np.random.default_rng(0)
    return [space(_PointReader({}, rng)) for _ in range(100)]
