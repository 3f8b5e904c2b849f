"""The C kernel as a trainer. Threads share out whole cohorts, so their number changes no result."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from neural.data.examples import Examples
from neural.training.fused import _kernel
from neural.training.fused.layout import Lanes, packed
from neural.training.order import COHORT, Order
from neural.training.recipe import Recipe
from neural.weights import Weights


class CpuTrainer:
    def __init__(
        self,
        recipe: Recipe,
        seeds: Sequence[int],
        train: Examples,
        validation: Examples,
        threads: int = 1,
        instruction_set: str = _kernel.instruction_sets()[0],
    ) -> None:
        self._recipe, self._threads, self._instruction_set = recipe, threads, instruction_set
        self._lanes, self._order = Lanes(seeds), Order(train.lengths)
        self._state = self._lanes.first_state(recipe)
        self._train, self._validation = packed(train), (packed(validation), validation.lengths)

    def run_epoch(self, epoch: int) -> None:
        recipe, (count, width, _) = self._recipe, self._train.shape
        settings = width, epoch * count, recipe.learning_rate, recipe.loss == "mse", recipe.architecture.bias

        def run(place: int) -> None:
            pool, slots = self._order.shuffle(self._lanes.cohorts[place], epoch)
            arrays = self._state[place], self._train, self._order.classes, pool, slots
            _kernel.train(self._instruction_set, *arrays, *settings)

        self._for_each_cohort(run)

    def validation_losses(self) -> NDArray[np.float64]:
        losses = np.empty((len(self._state), COHORT))
        settings = self._validation[0].shape[1], self._recipe.loss == "mse"

        def run(place: int) -> None:
            _kernel.validate(self._instruction_set, self._state[place, 0], *self._validation, losses[place], *settings)

        self._for_each_cohort(run)
        return self._lanes.of_models(losses)

    def weights(self) -> Weights:
        return self._lanes.weights(self._recipe.architecture, self._state)

    def _for_each_cohort(self, run: Callable[[int], None]) -> None:
        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(run, range(len(self._state))))
