"""The training loop, with early stopping."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm.auto import tqdm

from gnnauto import ops
from gnnauto.ops import Tensor
from gnnauto.training.callbacks import Callbacks, Logs
from gnnauto.training.objectives import RAMP_EPOCHS
from gnnauto.training.program import PENALISED, Batches, Labelled, Program, Settings, State, Weights

Feed = Labelled | Batches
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


def _validation_logs(evaluated: Iterable[tuple[Tensor, ...]], score: Score | None) -> Logs:
    logits, losses = zip(*evaluated, strict=True)
    logs = {"val_loss": sum(float(loss.numpy()) for loss in losses) / len(losses)}
    if score is not None:
        is_finite = math.isfinite(logs["val_loss"])
        logs["val_score"] = score(np.concatenate(logits)) if is_finite else math.nan
    return logs


def _validate(program: Program, weights: Weights, validation: Feed, score: Score | None) -> Logs:
    batches = [validation] if isinstance(validation, Labelled) else validation.draw()
    return _validation_logs((program.evaluate(weights, batch) for batch in batches), score)


def _run_batches(
    program: Program, state: State, settings: Settings, batches: Batches
) -> tuple[State, float]:
    """A step on each batch. The weights end as their mean over the later half of the steps.

    That takes out the batches' noise, as a falling learning rate would, with no schedule to tune.
    """
    loss, first_averaged, total = 0.0, batches.size // 2, np.zeros(state.weights.trained.shape)
    for step, batch in enumerate(batches.draw()):
        state, batch_loss, _ = program.epoch(state, settings, batch, None)
        loss += float(batch_loss.numpy()) / batches.size
        if step >= first_averaged:
            total += np.asarray(state.weights.trained)
    mean = tf.constant((total / (batches.size - first_averaged)).astype(np.float32))
    return state._replace(weights=state.weights._replace(trained=mean)), loss


def _run_epoch(
    program: Program,
    state: State,
    settings: Settings,
    training: Feed,
    validation: Feed | None,
    score: Score | None,
) -> tuple[State, Logs]:
    evaluated: tuple[Tensor, ...] = ()
    if isinstance(training, Batches):
        state, loss = _run_batches(program, state, settings, training)
    else:
        # One call for both saves a good part of a small graph's epoch.
        fused = validation if isinstance(validation, Labelled) else None
        state, tensor, evaluated = program.epoch(state, settings, training, fused)
        loss = float(tensor.numpy())
    if evaluated:
        return state, {"loss": loss} | _validation_logs([evaluated], score)
    held_out = {} if validation is None else _validate(program, state.weights, validation, score)
    return state, {"loss": loss} | held_out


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
    training: Feed,
    validation: Feed | None,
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
    remembers = config["consistency"] and isinstance(training, Labelled)
    memory = tf.zeros_like(training.targets) if remembers else tf.zeros((0, 0))  # type: ignore[union-attr]
    seeds = random.integers(2**31, size=program.network.n_seeds, dtype=np.int32)
    state = State(weights, zeros, zeros, memory, tf.constant(0.0), tf.constant(seeds))
    best, steering = _Best(), None
    history: list[Logs] = []
    epochs = range(first_epoch, first_epoch + config["max_epochs"])
    bar = tqdm(total=len(epochs), unit="epoch") if verbose else None
    with ops.working():
        if first_epoch and validation is not None:
            best.consider(_validate(program, weights, validation, score), weights)
        for epoch in epochs:
            state = state._replace(weights=callbacks.begin_epoch(epoch, weights))
            ramp = min(1.0, epoch / RAMP_EPOCHS) if config["consistency"] else 0.0
            if steering != (steering := (callbacks.learning_rate / config["learning_rate"], ramp)):
                settings = _settings(program, config, *steering)
            state, logs = _run_epoch(program, state, settings, training, validation, score)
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
