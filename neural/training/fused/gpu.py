"""The Triton kernels as a trainer. Under TRITON_INTERPRET=1 the device may be the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from neural.data.examples import Examples
from neural.training.fused import gpu_kernel
from neural.training.fused.layout import Lanes, packed
from neural.training.order import COHORT, Order
from neural.training.recipe import Recipe
from neural.weights import Weights

_VALIDATION_SHARES = 16


class GpuTrainer:
    def __init__(self, recipe: Recipe, seeds: Sequence[int], train: Examples, validation: Examples, device: str):
        self._recipe, self._device = recipe, device
        self._lanes, self._order = Lanes(seeds), Order(train.lengths)
        self._state, self._classes = self._sent(self._lanes.first_state(recipe)), self._sent(self._order.classes)
        self._train, self._validation = (self._sent(packed(each).view(np.int32)) for each in (train, validation))
        self._validation_lengths = self._sent(validation.lengths)

    def run_epoch(self, epoch: int) -> None:
        recipe, (count, width, _) = self._recipe, self._train.shape
        shuffles = [self._order.shuffle(cohort, epoch) for cohort in self._lanes.cohorts]
        pools, slots = (self._sent(np.stack(each)) for each in zip(*shuffles, strict=True))
        steps = epoch * count + np.arange(1, count + 1)
        corrections = np.stack([recipe.learning_rate / (1 - 0.9**steps), (1 - 0.999**steps) ** -0.5], axis=1)
        arrays = self._state, self._train, self._classes, pools, slots, self._sent(corrections.astype(np.float32))
        gpu_kernel.train[(len(self._state),)](
            *arrays, count, width, recipe.loss == "mse", recipe.architecture.bias, num_warps=1
        )

    def validation_losses(self) -> NDArray[np.float64]:
        count, width, _ = self._validation.shape
        losses = self._state.new_empty(len(self._state), _VALIDATION_SHARES, COHORT, dtype=torch.float64)
        arrays = self._state, self._validation, self._validation_lengths, losses
        gpu_kernel.validate[losses.shape[:2]](*arrays, count, width, self._recipe.loss == "mse", num_warps=1)
        return self._lanes.of_models(losses.sum(1).cpu().numpy() / count)

    def weights(self) -> Weights:
        return self._lanes.weights(self._recipe.architecture, self._state.cpu().numpy())

    def _sent(self, values: NDArray[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self._device)
