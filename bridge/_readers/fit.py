"""What a file does besides its `Network` must agree with the way in which it is fed and read."""

from collections.abc import Sequence

from bridge._readers.stored import Stored, is_under, listed
from formal.errors import InputError
from formal.network import Network
from formal.specification import Specification


def check_activation(stored: Stored, network: Network, ignore: Sequence[str]) -> None:
    used = {layer.kind for layer in network.layers} & {"relu", "tanh"}
    for key, name in stored.nonlinearities.items():
        if used - {name} and not any(is_under(key, prefix.strip()) for prefix in ignore):
            raise InputError(
                f"the checkpoint's {listed([key])} is {name}: pass --activation {name} or, "
                f"if that setting is about something else, --ignore {listed([key])}"
            )


def check_agrees(stored: Stored, specification: Specification) -> None:
    takes_softmax = specification.cutoff is not None
    if stored.ending == "softmax" and not takes_softmax and specification.readout not in ("classes", "zero"):
        raise InputError(
            f"the model ends in a softmax, and the readout {specification.readout} reads each output through a "
            "sigmoid: use --readout classes:..., or --readout next with --softmax and --cutoff"
        )
    if stored.ending == "sigmoid" and takes_softmax:
        raise InputError("the model ends in a sigmoid: leave out --softmax and --cutoff")
    fed = [*specification.lead_in, *specification.inputs.values(), *specification.lead_out]
    if stored.masks_zero and 0 in fed:
        raise InputError(
            "the embedding has mask_zero=True, so the network skips input 0: name it as padding, "
            f"like --tokens {'_' + specification.alphabet.letters!r}"
        )
