"""Shows Keras callbacks a live model, although the loop keeps its weights elsewhere."""

from collections.abc import Callable, Sequence
from typing import Any

import keras

from gnnauto.layers.network import Network
from gnnauto.training.program import FlatWeights, Program

Logs = dict[str, float]


class Callbacks:
    """Runs Keras callbacks and plain ``function(epoch, logs) -> stop`` ones.

    Keras callbacks may change the weights, the learning rate and ``stop_training``. Only they
    cost a copy of the weights each epoch.
    """

    def __init__(
        self,
        callbacks: Sequence[Any],
        program: Program,
        build: Callable[[], Network],
        learning_rate: float,
        last_epoch: int,
    ) -> None:
        of_keras = [each for each in callbacks if isinstance(each, keras.callbacks.Callback)]
        self._functions = [each for each in callbacks if each not in of_keras]
        if not all(map(callable, self._functions)):
            raise TypeError(
                "callbacks must hold Keras callbacks or functions f(epoch, logs), "
                f"got {self._functions!r}."
            )
        self._program = program
        self.learning_rate = learning_rate
        self.stop = False
        self._model = build() if of_keras else None
        if self._model is not None:
            self._model.compile(keras.optimizers.Adam(learning_rate))
            self._model.stop_training = False
            self._list = keras.callbacks.CallbackList(
                of_keras, model=self._model, epochs=last_epoch, steps=1, verbose=0
            )

    def _notify(self, weights: FlatWeights, *events: tuple[Any, ...]) -> FlatWeights:
        if self._model is None:
            return weights
        self._model.set_weights(list(self._program.unpack(weights).values()))
        for name, *arguments in events:
            getattr(self._list, name)(*arguments)
        self.stop |= self._model.stop_training
        self.learning_rate = float(self._model.optimizer.learning_rate)
        names = self._program.architecture.weights
        return self._program.pack(dict(zip(names, self._model.get_weights(), strict=True)))

    def begin_training(self, weights: FlatWeights) -> FlatWeights:
        return self._notify(weights, ("on_train_begin",))

    def begin_epoch(self, epoch: int, weights: FlatWeights) -> FlatWeights:
        return self._notify(weights, ("on_epoch_begin", epoch), ("on_train_batch_begin", 0))

    def end_epoch(self, epoch: int, logs: Logs, weights: FlatWeights) -> FlatWeights:
        for function in self._functions:
            self.stop |= bool(function(epoch, logs))
        return self._notify(weights, ("on_train_batch_end", 0, logs), ("on_epoch_end", epoch, logs))

    def end_training(self, logs: Logs, weights: FlatWeights) -> FlatWeights:
        return self._notify(weights, ("on_train_end", logs))
