"""The Counter Indicator Conditions as a loss. It works on the caller's tensors, so it never imports torch itself."""

from typing import TYPE_CHECKING, Any

from formal.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor, nn


def cic_loss(cell: "nn.RNN | nn.RNNCell", inputs: "Tensor | None" = None) -> "Tensor":
    """How far one ReLU cell is from a = -b, a > 0 and U = 1, as a scalar to add to a training loss.

    This loss knows the answer: a cell trained with it was told how to count, and did not learn that from data.

    It is (U - 1)^2 plus the squared distance from (a, b), scaled to length 1, to (1, -1)/sqrt(2). So it is 0
    exactly where the conditions hold, and scaling the state does not change it. `inputs` has two rows: what the
    cell is fed for the opener and for the closer. By default they are one-hot, in that order.
    """
    weights = _weights(cell)
    matrix = weights["weight_ih"]
    if inputs is None and matrix.shape[1] != 2:
        raise InputError(
            f"the cell has {matrix.shape[1]} input(s): pass `inputs`, the opener's and the closer's vector"
        )
    if inputs is not None and getattr(inputs, "shape", None) != (2, matrix.shape[1]):
        raise InputError(
            f"`inputs` must be a tensor of shape (2, {matrix.shape[1]}): the opener's and the closer's row"
        )
    drives = matrix[0] if inputs is None else (inputs.to(matrix) * matrix).sum(1)
    drives = drives + sum(weights.get(name, 0) for name in ("bias_ih", "bias_hh"))
    # The loss has no scale, so dividing by a constant changes neither it nor its gradient, and squares stay in range.
    largest = drives.detach().abs().max()
    a, b = drives / (largest + (largest == 0))
    length = (a * a + b * b + (largest == 0)).sqrt()
    along, across = (a - b) / length / 2**0.5, (a + b) / length / 2**0.5
    # Near the goal 2 - 2 * along cancels to noise. The other form is equal to it, and is exactly 0 only at a = -b.
    angle = (2 * across**2 / (1 + along.abs())).where(along > 0, 2 - 2 * along)
    loss: Tensor = angle + (weights["weight_hh"][0, 0] - 1) ** 2
    return loss


def _weights(cell: object) -> dict[str, Any]:
    shape = getattr(cell, "hidden_size", None), getattr(cell, "num_layers", 1), getattr(cell, "bidirectional", False)
    if getattr(cell, "nonlinearity", None) != "relu" or shape != (1, 1, False):
        raise InputError(
            "the conditions are about one ReLU cell: pass the nn.RNN or nn.RNNCell itself, with hidden_size=1, "
            "nonlinearity='relu', one layer and one direction"
        )
    names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    found = {name: getattr(cell, name, getattr(cell, f"{name}_l0", None)) for name in names}
    return {name: tensor for name, tensor in found.items() if tensor is not None}
