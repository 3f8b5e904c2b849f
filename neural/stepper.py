"""The search's batches in PyTorch, on any device. A failure that it finds is confirmed like any other."""

from collections.abc import Sequence
from typing import Any

import torch

from formal.arithmetic import Arithmetic
from formal.errors import InputError, abridged
from formal.network import Affine, Network, Tensor
from formal.networks.kernel.cells import Cells, Indices
from formal.networks.kernel.elementary import Floats
from formal.networks.kernel.rounding import LARGEST
from formal.networks.search.stepper import Plain, Stepper
from formal.specification import Specification


class TorchStepper:
    """For `decide` and `failures`. Raises `InputError` if PyTorch cannot compute on the device."""

    def __init__(self, network: Network, device: str) -> None:
        try:
            self._network, self._device = network, torch.device(device)
            torch.zeros(1, device=self._device, dtype=torch.float64).cpu()
        except (RuntimeError, AssertionError, TypeError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"cannot use the device {abridged(device)} ({cause}): pass --device cpu") from None

    def __call__(self, specification: Specification, arithmetic: Arithmetic) -> Stepper:
        return _Stepper(self._network, specification, _Torch(arithmetic, self._device))


class _Torch(Plain):
    def __init__(self, arithmetic: Arithmetic, device: torch.device) -> None:
        super().__init__(arithmetic)
        self._device = device

    def moved(self, values: Floats) -> torch.Tensor:
        return torch.tensor(values, device=self._device, dtype=torch.float64)

    def constant(self, values: Tensor) -> torch.Tensor:
        return self.moved(super().constant(values))

    def prepare(self, stage: Affine, terms: int, combine: Indices | None = None) -> Any:
        return tuple(map(self.moved, super().prepare(stage, terms, combine)))

    def relu(self, x: torch.Tensor) -> torch.Tensor:
        return x.clamp(0, LARGEST)

    def tanh(self, x: torch.Tensor) -> torch.Tensor:
        return x.tanh()

    def columns(self, x: torch.Tensor, indices: Indices) -> torch.Tensor:
        return x[:, torch.tensor(indices, device=self._device)]

    def stack(self, parts: Sequence[torch.Tensor]) -> torch.Tensor:
        return torch.cat(list(parts))


class _Stepper:
    def __init__(self, network: Network, specification: Specification, algebra: _Torch) -> None:
        self._algebra = algebra
        self._cells: Cells[torch.Tensor] = Cells(network, specification, algebra)

    def start(self) -> Floats:
        return _back(self._cells.start())

    def advance(self, states: Floats, letters: Indices) -> tuple[Floats, Floats]:
        after = self._cells.step(self._algebra.moved(states), letters)
        return _back(after), _back(self._cells.read(after, len(letters)))


def _back(values: torch.Tensor) -> Floats:
    return values.cpu().numpy()
