"""The training loop, with early stopping."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm.auto import tqdm

from gnnauto import ops
from gnnauto.ops import Tensor
from gnnauto.training.callbacks import Callbacks, Logs
from gnnauto.training.objectives import RAMP_EPOCHS
from gnnauto.training.program import PENALISED, Labelled, Program, Settings, State, Weights

Score = Callable[[np.ndarray], float]  # of the validation logits


def _settings(program: Program, config: dict[str, Any], slowing: float, ramp: float) -> Settings:
    def by_variable(option: str) -> list[float]:
        return [config[("filter_" if name == "filter" else "") + option] for name in program.names]

    penalised = np.isin(program.names, (*PENALISED, "filter"))
    values = (
        [config["input_dropout"], config["dropout"], config.get("attention_dropout", 0.0)],
        np.multiply(by_variable("learning_rate"), slowing),
        np.multiply(by_variable("l2"), penalised),
        config["consistency"] * ramp,
    )
    return Settings(*(tf.constant(np.asarray(value, np.float32)) for value in values))


def _validation_logs(logits: Tensor, loss: Tensor, score: Score | None) -> Logs:
    logs = {"val_loss": float(loss.numpy())}
    if score is not None:
        logs["val_score"] = score(logits.numpy()) if math.isfinite(logs["val_loss"]) else math.nan
    return logs


class _Best:
    """The best epoch so far: by score, with ties going to the lower loss."""

    def __init__(self) -> None:
        self.weights: Weights | None = None
        self.rank = (-math.inf, -math.inf)
        self.lowest_loss = math.inf
        self.stale_epochs = 0

    def consider(self, logs: Logs, weights: Weights) -> None:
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
    arrays: list[np.ndarray],
    training: Labelled,
    validation: Labelled | None,
    score: Score | None,
    config: dict[str, Any],
    callbacks: Callbacks,
    random: np.random.Generator,
    first_epoch: int,
    verbose: bool,
) -> tuple[list[np.ndarray], list[Logs]]:
    """Train from the weights `arrays`; give the best weights and each epoch's logs.

    Without validation the last weights are kept, and patience watches the training loss.
    """
    weights = callbacks.begin_training(program.pack(arrays))
    zeros = tf.zeros_like(weights.trained)
    memory = tf.zeros_like(training.targets if config["consistency"] else training.targets[:0])
    seeds = random.integers(2**31, size=program.network.n_seeds, dtype=np.int32)
    state = State(weights, zeros, zeros, memory, tf.constant(0.0), tf.constant(seeds))
    best, steering = _Best(), None
    history: list[Logs] = []
    epochs = range(first_epoch, first_epoch + config["max_epochs"])
    bar = tqdm(total=len(epochs), unit="epoch") if verbose else None
    with ops.working():
        if first_epoch and validation is not None:
            best.consider(_validation_logs(*program.evaluate(weights, validation), score), weights)
        for epoch in epochs:
            state = state._replace(weights=callbacks.begin_epoch(epoch, weights))
            ramp = min(1.0, epoch / RAMP_EPOCHS) if config["consistency"] else 0.0
            if steering != (steering := (callbacks.learning_rate / config["learning_rate"], ramp)):
                settings = _settings(program, config, *steering)
            state, loss, evaluated = program.epoch(state, settings, training, validation)
            logs = {"loss": float(loss.numpy())}
            if validation is not None:
                logs |= _validation_logs(evaluated[0], evaluated[1], score)
            if not math.isfinite(logs["loss"] + logs.get("val_loss", 0.0)):
                if validation is None or best.weights is None:
                    raise FloatingPointError(
                        f"Training diverged in epoch {epoch + 1}: the loss is not finite. Lower "
                        "learning_rate, or leave scaling='auto' if the features are large."
                    )
                break
            history.append(logs)
            best.consider(logs, state.weights)
            weights = callbacks.end_epoch(epoch, logs, state.weights)
            if bar is not None:
                bar.set_postfix(logs, refresh=False)
                bar.update()
            if callbacks.stop or best.stale_epochs >= (config["patience"] or math.inf):
                break
    if bar is not None:
        bar.close()
    kept = weights if validation is None or best.weights is None else best.weights
    return program.unpack(callbacks.end_training(history[-1] if history else {}, kept)), history
