"""What a file does besides its `Network` must agree with the way in which it is fed and read."""

from collections.abc import Sequence

from bridge._readers.names import is_ignored, listed
from bridge._readers.stored import Stored
from formal.errors import InputError
from formal.network import ACTIVATIONS, Network
from formal.specification import Specification


def check_activation(stored: Stored, network: Network, ignore: Sequence[str]) -> None:
    used = {layer.kind for layer in network.layers} & set(ACTIVATIONS)
    for key, name in stored.nonlinearities.items():
        if used - {name} and not is_ignored(key, ignore):
            raise InputError(
                f"the checkpoint's {listed([key])} is {name}: pass --activation {name} or, "
                f"if that setting is about something else, --ignore {listed([key])}"
            )


def check_head_activation(network: Network, name: str | None) -> None:
    """It would otherwise be dropped in silence by someone whose model applies it before a single layer."""
    if name is not None and not network.hidden:
        raise InputError(
            "--head-activation names what lies between the linear layers of a head, and this model has no two: leave "
            "it out. If the model applies it to the recurrent state, before its head, export the model to ONNX"
        )


def check_agrees(stored: Stored, network: Network, specification: Specification) -> None:
    takes_softmax = specification.cutoff is not None
    if stored.ending == "softmax" and not takes_softmax and specification.readout not in ("classes", "zero"):
        raise InputError(
            f"the model ends in a softmax, and the readout {specification.readout} reads each output through a "
            "sigmoid: use --readout classes:... with the classes in the order of the outputs, like "
            "classes:invalid,valid, or --readout next with --softmax and --cutoff"
        )
    if stored.ending == "sigmoid" and takes_softmax:
        raise InputError("the model ends in a sigmoid: leave out --softmax and --cutoff")
    _check_masks(stored, network, specification)


def _check_masks(stored: Stored, network: Network, specification: Specification) -> None:
    fed = [*specification.lead_in, *specification.inputs.values(), *specification.lead_out]
    if stored.masks_zero and 0 in fed:
        raise InputError(
            "the embedding has mask_zero=True, so the network skips input 0: name it as padding, "
            f"like --tokens {'_' + specification.alphabet.letters!r}"
        )
    if stored.mask_value is None:
        return
    if masked := [token for token in fed if set(network.encoding(token)) == {stored.mask_value}]:
        raise InputError(
            f"the Masking layer skips a step whose inputs are all {stored.mask_value}, and that is how "
            f"{specification.alphabet.tokens[masked[0]]!r} is fed: check --encoding and --tokens"
        )
