"""From stored tensors to exact, finite values, and the precision that they came in."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge._readers.formats.typed import exact_array
from bridge._readers.stored import check_size, listed
from formal.arithmetic import FLOAT32, FLOAT64, FORMATS, FloatFormat
from formal.errors import InputError
from formal.network import Tensor


def exact_tensors(stored: Mapping[str, Any]) -> tuple[dict[str, Tensor], FloatFormat | None]:
    """Copies with the same values, and the narrowest format that holds all the floats among them."""
    check_size(tensor.shape for tensor in stored.values())
    arrays = {key: _as_numpy(key, tensor) for key, tensor in stored.items()}
    formats = {FORMATS[array.dtype.name] for array in arrays.values() if array.dtype.name in FORMATS}
    if len(formats) > 1:
        formats = {FLOAT64 if FLOAT64 in formats else FLOAT32}
    return {key: _exact(key, array) for key, array in arrays.items()}, next(iter(formats), None)


def _as_numpy(key: str, tensor: Any) -> Any:
    if isinstance(tensor, np.ndarray | np.generic):
        return np.asarray(tensor)
    if not type(tensor).__module__.startswith("torch") and not hasattr(tensor, "detach"):
        return np.asarray(tensor)
    from bridge._readers.formats.pytorch import as_array

    return as_array(key, tensor)


def _exact(key: str, array: Any) -> Tensor:
    if not array.size:
        raise InputError(f"{listed([key])} has the empty shape {array.shape}: save the trained weights again")
    if array.dtype.kind in "iuO":
        return exact_array(key, array.tolist())
    if array.dtype.name not in FORMATS:
        raise InputError(f"{listed([key])} holds {array.dtype.name} values: save it as {', '.join(FORMATS)}")
    with np.errstate(invalid="ignore"):
        values: Tensor = array.astype(np.float64)
    if not np.isfinite(values).all():
        flaw = "NaN" if np.isnan(values).any() else "an infinite value"
        raise InputError(f"{listed([key])} holds {flaw}: training probably diverged, so use an earlier checkpoint")
    return values
