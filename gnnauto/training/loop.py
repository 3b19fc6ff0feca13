"""The training loop, with early stopping."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tqdm.auto import tqdm

from gnnauto.families.base import NetworkOptions, Rates
from gnnauto.ops import Tensor
from gnnauto.training.callbacks import Callbacks, Logs
from gnnauto.training.objectives import RAMP_EPOCHS
from gnnauto.training.program import (
    Batches,
    FlatWeights,
    Hyperparameters,
    LabelledBatch,
    Program,
    State,
)

Feed = LabelledBatch | Batches
Score = Callable[[np.ndarray], float]  # of the validation logits


class Regimen(NamedTuple):
    """How to train, with every "auto" settled."""

    network: NetworkOptions
    """Holds the learning rates and the penalties that the weights name."""
    dropout: Rates
    consistency: float
    epochs: range
    patience: int | None
    verbose: bool


def _hyperparameters(
    program: Program, regimen: Regimen, slowing: float, ramp: float
) -> Hyperparameters:
    def values_of(options: Iterable[str | None]) -> np.ndarray:
        return np.array([getattr(regimen.network, name) if name else 0.0 for name in options])

    weights = program.trained.values()
    values = (
        regimen.dropout,
        values_of(weight.learning_rate for weight in weights) * slowing,
        values_of(weight.penalty for weight in weights),
        regimen.consistency * ramp,
    )
    return Hyperparameters(*(tf.constant(np.asarray(value, np.float32)) for value in values))


def _validation_logs(evaluated: Iterable[tuple[Tensor, ...]], score: Score | None) -> Logs:
    logits, losses = zip(*evaluated, strict=True)
    logs = {"val_loss": sum(float(loss.numpy()) for loss in losses) / len(losses)}
    if score is not None:
        is_finite = math.isfinite(logs["val_loss"])
        logs["val_score"] = score(np.concatenate(logits)) if is_finite else math.nan
    return logs


def _validate(
    program: Program, weights: FlatWeights, validation: Feed, score: Score | None
) -> Logs:
    batches = [validation] if isinstance(validation, LabelledBatch) else validation.draw()
    return _validation_logs((program.evaluate(weights, batch) for batch in batches), score)


def _run_batches(
    program: Program, state: State, hyperparameters: Hyperparameters, batches: Batches
) -> tuple[State, float]:
    """A step on each batch. The weights end as their mean over the later half of the steps.

    That takes out the batches' noise, as a falling learning rate would, with no schedule to tune.
    """
    loss, first_averaged, total = 0.0, batches.size // 2, np.zeros(state.weights.trained.shape)
    for step, batch in enumerate(batches.draw()):
        state, batch_loss, _ = program.epoch(state, hyperparameters, batch, None)
        loss += float(batch_loss.numpy()) / batches.size
        if step >= first_averaged:
            total += np.asarray(state.weights.trained)
    mean = tf.constant((total / (batches.size - first_averaged)).astype(np.float32))
    return state._replace(weights=state.weights._replace(trained=mean)), loss


def _run_epoch(
    program: Program,
    state: State,
    hyperparameters: Hyperparameters,
    training: Feed,
    validation: Feed | None,
    score: Score | None,
) -> tuple[State, Logs]:
    evaluated: tuple[Tensor, ...] = ()
    if isinstance(training, Batches):
        state, loss = _run_batches(program, state, hyperparameters, training)
    else:
        # One call for both saves a good part of a small graph's epoch.
        fused = validation if isinstance(validation, LabelledBatch) else None
        state, tensor, evaluated = program.epoch(state, hyperparameters, training, fused)
        loss = float(tensor.numpy())
    if evaluated:
        return state, {"loss": loss} | _validation_logs([evaluated], score)
    held_out = {} if validation is None else _validate(program, state.weights, validation, score)
    return state, {"loss": loss} | held_out


class EarlyStopping:
    """The best epoch so far: by score, with ties going to the lower loss."""

    def __init__(self) -> None:
        self.weights: FlatWeights | None = None
        self.rank = (-math.inf, -math.inf)
        self.lowest_loss = math.inf
        self.stale_epochs = 0

    def on_epoch_end(self, logs: Logs, weights: FlatWeights) -> None:
        loss, score = logs.get("val_loss", logs.get("loss", math.nan)), logs.get("val_score", 0.0)
        rank = (-math.inf if math.isnan(score) else score, -loss)
        # A score can sit still while the model learns, so a falling loss also counts as progress.
        self.stale_epochs = (
            0 if rank > self.rank or loss < self.lowest_loss else self.stale_epochs + 1
        )
        self.lowest_loss = min(self.lowest_loss, loss)
        if rank > self.rank or "val_loss" not in logs:
            self.rank, self.weights = max(rank, self.rank), weights


def train(
    program: Program,
    arrays: dict[str, np.ndarray],
    training: Feed,
    validation: Feed | None,
    *,
    score: Score | None,
    regimen: Regimen,
    callbacks: Callbacks,
    random: np.random.Generator,
) -> tuple[dict[str, np.ndarray], list[Logs]]:
    """Train from the weights `arrays`; give the best weights and each epoch's logs.

    Without validation the last weights are kept, and patience watches the training loss. With no
    `score`, the validation loss chooses the epoch. Call it within `ops.tracing.running`.
    """
    weights = callbacks.begin_training(program.pack(arrays))
    zeros = tf.zeros_like(weights.trained)
    remembers = regimen.consistency and isinstance(training, LabelledBatch)
    memory = tf.zeros_like(training.targets) if remembers else tf.zeros((0, 0))  # type: ignore[union-attr]
    seeds = random.integers(2**31, size=program.architecture.n_seeds, dtype=np.int32)
    state = State(weights, zeros, zeros, memory, tf.constant(0.0), tf.constant(seeds))
    best, steering = EarlyStopping(), None
    history: list[Logs] = []
    epochs = regimen.epochs
    bar = tqdm(total=len(epochs), unit="epoch") if regimen.verbose else None
    if epochs.start and validation is not None:
        best.on_epoch_end(_validate(program, weights, validation, score), weights)
    for epoch in epochs:
        state = state._replace(weights=callbacks.begin_epoch(epoch, weights))
        ramp = min(1.0, epoch / RAMP_EPOCHS) if regimen.consistency else 0.0
        slowing = callbacks.learning_rate / regimen.network.learning_rate
        if steering != (steering := (slowing, ramp)):
            hyperparameters = _hyperparameters(program, regimen, *steering)
        state, logs = _run_epoch(program, state, hyperparameters, training, validation, score)
        if not math.isfinite(logs["loss"] + logs.get("val_loss", 0.0)):
            if validation is None or best.weights is None:
                raise FloatingPointError(
                    f"Training diverged in epoch {epoch + 1}: the loss is not finite. Lower "
                    "learning_rate, or leave scaling='auto' if the features are large."
                )
            break
        history.append(logs)
        best.on_epoch_end(logs, state.weights)
        weights = callbacks.end_epoch(epoch, logs, state.weights)
        if bar is not None:
            bar.set_postfix(logs, refresh=False)
            bar.update()
        if callbacks.stop or best.stale_epochs >= (regimen.patience or math.inf):
            break
    if bar is not None:
        bar.close()
    kept = weights if validation is None or best.weights is None else best.weights
    return program.unpack(callbacks.end_training(history[-1] if history else {}, kept)), history
