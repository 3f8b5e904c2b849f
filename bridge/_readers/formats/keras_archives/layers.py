"""One layer's settings and tensors, as stages. Each setting is honoured, known to be idle, or refused by name."""

from fractions import Fraction
from typing import Any

from bridge._readers.names import listed
from bridge._readers.stages import Stage, regated
from bridge._readers.stored import LEFT_TO_RIGHT
from formal.arithmetic import FORMATS
from formal.errors import InputError, abridged

Weights = dict[str, Any]
"""The tensors that no layer has taken yet, by their paths."""

_GROUPS = {
    "Activation": "activation",
    "Dense": "dense",
    "Dropout": "dropout",
    "Embedding": "embedding",
    "GRU": "gru",
    "InputLayer": "input_layer",
    "LSTM": "lstm",
    "Masking": "masking",
    "ReLU": "re_lu",
    "SimpleRNN": "simple_rnn",
    "Softmax": "softmax",
    "SpatialDropout1D": "spatial_dropout1d",
    "TimeDistributed": "time_distributed",
}
_IDLE = {
    *("name", "trainable", "seed", "unit_forget_bias"),
    *("rate", "noise_shape", "dropout", "recurrent_dropout"),  # Off, as in `predict`.
    *("return_sequences", "return_state", "stateful", "unroll", "use_cudnn", "implementation"),
    *("zero_output_for_mask", "batch_shape", "sparse", "ragged", "optional"),
}
"""Settings that change no output after a prefix of a string, for a model that starts afresh."""
_TRAINING = ("_initializer", "_regularizer", "_constraint")

_FUNCTIONS = {"relu": "relu", "tanh": "tanh", "sigmoid": "sigmoid", "softmax": "softmax", "log_softmax": "softmax"}


class Layer:
    def __init__(self, entry: Any, weights: Weights, number: int = 0, group: str | None = None) -> None:
        self._kind, self._unread, self._weights = entry["class_name"], dict(entry["config"]), weights
        self._name = str(self._unread.get("name", self._kind))
        if self._kind == "Bidirectional":
            raise self._refusal(f"makes the network bidirectional, {LEFT_TO_RIGHT}")
        if self._kind not in _GROUPS or entry.get("module") != "keras.layers":
            raise self._refusal(
                "is not one that sinc reads, and leaving it out could verify the wrong network. "
                f"It reads Keras's own {', '.join(_GROUPS)}"
            )
        self._group = group or _GROUPS[self._kind] + (f"_{number}" if number else "")
        self.masks_zero = self._kind == "Embedding" and bool(self._unread.pop("mask_zero", False))
        self.mask_value = self._mask_value() if self._kind == "Masking" else None

    def _mask_value(self) -> Fraction:
        """A small whole number is the same in every precision, so it can be compared with the tokens' vectors."""
        if (value := self._unread.pop("mask_value", 0)) not in range(-256, 257):
            raise self._refusal(f"has mask_value={abridged(value)}, and sinc reads whole numbers from -256 to 256")
        return Fraction(value)

    def stages(self) -> list[Stage]:
        self._check_precision()
        self._require("quantization_config", None)
        stages = self._stages()
        if unread := [key for key in self._unread if key not in _IDLE and not key.endswith(_TRAINING)]:
            raise self._refusal(f"has the setting {listed(unread)}, which sinc does not read")
        return stages

    def _stages(self) -> list[Stage]:
        match self._kind:
            case "SimpleRNN" | "GRU" | "LSTM":
                return [self._recurrent()]
            case "Dense":
                return self._dense()
            case "Embedding":
                shape = self._unread.pop("input_dim"), self._unread.pop("output_dim")
                return [Stage("embedding", self._name, {"weight": self._tensor("vars/0", *shape)})]
            case "TimeDistributed":
                return self._at_each_step()
            case "Activation":
                return self._activation()
            case "ReLU":
                for key, only in (("max_value", None), ("negative_slope", 0), ("threshold", 0)):
                    self._require(key, only)
                return [Stage("relu", self._name)]
            case "Softmax":
                self._require("axis", -1, [-1])
                return [Stage("softmax", self._name)]
        return []

    def _at_each_step(self) -> list[Stage]:
        inner = Layer(self._unread.pop("layer"), self._weights, group=f"{self._group}/layer")
        if inner._kind not in ("Activation", "Dense", "Dropout", "ReLU", "Softmax"):
            raise self._refusal(f"wraps {abridged(inner._kind)}, and sinc reads it round a Dense or an activation")
        return inner.stages()

    def _dense(self) -> list[Stage]:
        units = self._unread.pop("units")
        stages = [Stage("product", self._name, {"weight": self._tensor("vars/0", None, units).T})]
        if self._unread.pop("use_bias", True):
            stages.append(Stage("shift", self._name, {"bias": self._tensor("vars/1", units)}))
        return stages + self._activation()

    def _activation(self) -> list[Stage]:
        name = self._require("activation", "linear", None, *_FUNCTIONS)
        return [Stage(_FUNCTIONS[name], self._name)] if name in _FUNCTIONS else []

    def _recurrent(self) -> Stage:
        if self._unread.pop("go_backwards", False):
            raise self._refusal(f"has go_backwards=True, {LEFT_TO_RIGHT}")
        if self._kind == "SimpleRNN":
            kind = self._require("activation", "tanh", "relu")
        else:
            kind = self._kind.lower()
            self._require("activation", "tanh")
            self._require("recurrent_activation", "sigmoid")
        if kind == "gru":
            self._require("reset_after", True)
        # Keras's LSTM has PyTorch's order of gates. Its GRU has z, r, h.
        order, units = {"gru": (1, 0, 2), "lstm": (0, 1, 2, 3)}.get(kind, (0,)), self._unread.pop("units")
        rows = len(order) * units
        tensors = {
            "weight_ih": self._tensor("cell/vars/0", None, rows).T,
            "weight_hh": self._tensor("cell/vars/1", units, rows).T,
        }
        if self._unread.pop("use_bias", True):
            if kind == "gru":
                tensors["bias_ih"], tensors["bias_hh"] = self._tensor("cell/vars/2", 2, rows)
            else:
                tensors["bias_ih"] = self._tensor("cell/vars/2", rows)
        return Stage(f"{kind} layer", self._name, {key: regated(value, order) for key, value in tensors.items()})

    def _check_precision(self) -> None:
        """A mixed or quantised policy computes with other weights than those that are stored."""
        policy = self._unread.pop("dtype", None) or "float32"
        name = policy if isinstance(policy, str) else policy["config"].get("name") or policy["class_name"]
        if name not in FORMATS and self._kind != "InputLayer":
            raise self._refusal(f"has the dtype policy {abridged(name)}, and sinc reads {', '.join(FORMATS)}")

    def _require(self, key: str, *allowed: object) -> Any:
        """The setting's value. The first that is allowed is Keras's default."""
        if (value := self._unread.pop(key, allowed[0])) not in allowed:
            raise self._refusal(f"has {key}={abridged(value)}, and sinc reads only {' or '.join(map(repr, allowed))}")
        return value

    def _tensor(self, path: str, *shape: int | None) -> Any:
        tensor = self._weights.pop(f"{self._group}/{path}", None)
        if tensor is None:
            raise self._refusal("lacks a weight: build or train the model before saving it")
        if tensor.ndim != len(shape) or any(
            size not in (None, found) for size, found in zip(shape, tensor.shape, strict=True)
        ):
            raise self._refusal(f"has a weight of shape {tensor.shape}, against its settings: save the model again")
        return tensor

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"the {abridged(self._kind)} layer {listed([self._name])} {cause}")
