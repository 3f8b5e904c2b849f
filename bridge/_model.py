"""A source and the user's options, brought together as a network and its specification."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bridge._readers.assemble import Assembly, assemble
from bridge._readers.checkpoints import unwrap
from bridge._readers.files import read_file
from bridge._readers.stored import Stored
from bridge._readers.typed import read_cell, read_encoding
from formal.errors import InputError, one_of
from formal.languages.dyck import SEMI_DYCK1, language_named
from formal.network import Kind, Network
from formal.specification import OUTPUTS, Alphabet, Specification

ACTIVATIONS: dict[str, Kind] = {"relu": "relu", "tanh": "tanh"}


@dataclass(frozen=True)
class TypedCell:
    """The text of `--cell`, as a source."""

    text: str


@dataclass(frozen=True)
class Options:
    """How to read a model and what to hold it to. None leaves a choice to the file, then to the default."""

    language: str | None = None
    readout: str | None = None
    activation: str | None = None
    tokens: str | None = None
    start: str | None = None
    encoding: str | Iterable[Iterable[object]] | None = None
    ignore: Sequence[str] = ()
    roles: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.language is not None:
            language_named(self.language)
        if self.readout is not None:
            one_of("readout", self.readout, OUTPUTS)
        if self.activation is not None:
            one_of("activation", self.activation, ACTIVATIONS)
        if not isinstance(self.tokens, str | None):
            raise InputError("tokens must be one string with a character for each input, like '()'")


@dataclass(frozen=True)
class Model:
    """What was read. Without `activation`, an Elman layer's kind is a placeholder: see `specification`."""

    name: str
    stored: Stored
    assembly: Assembly
    options: Options

    @property
    def network(self) -> Network:
        return self.assembly.network

    @property
    def lacks_activation(self) -> bool:
        return self.options.activation is None and any(layer.kind in ACTIVATIONS for layer in self.network.layers)

    def specification(self) -> Specification:
        """Raises if the model cannot be verified as it stands. Every verdict starts here."""
        if self.lacks_activation:
            raise InputError(
                "a ReLU and a tanh RNN have the same keys, and nothing here says which this is: "
                "pass --activation relu or --activation tanh"
            )
        options, outputs = self.options, self.network.outputs
        readout = options.readout or next((name for name, count in OUTPUTS.items() if count == outputs), None)
        if readout is None:
            raise InputError(
                f"the network has {outputs} outputs, and sinc reads one (--readout accept) or two (--readout open): "
                "use --readout zero to verify the hidden state"
            )
        alphabet = Alphabet("()" if options.tokens is None else options.tokens.strip(), options.start)
        if self.stored.opener_first:
            if options.start is not None:
                raise InputError("a cell typed as a, b and U has no start token: give the state after it as h0")
            alphabet = replace(alphabet, tokens="".join(alphabet.names().values()))
        language = language_named(options.language or SEMI_DYCK1.name)
        specification = Specification(language, one_of("readout", readout, OUTPUTS), self.stored.threshold, alphabet)
        specification.check_fits(self.network)
        return specification


def name_of(source: object) -> str:
    if isinstance(source, TypedCell):
        return source.text
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return "state dict" if isinstance(source, Mapping) else type(source).__name__


def load(source: object, options: Options) -> Model:
    stored = _read(source, options)
    in_file = stored.settings.get("activation")
    stated = {one_of("activation", each, ACTIVATIONS) for each in (options.activation, in_file) if each is not None}
    if len(stated) > 1:
        raise InputError(f"the model says that its activation is {in_file}: leave out --activation")
    defaults = {key: value for key, value in stored.settings.items() if getattr(options, key) is None}
    options = replace(options, **defaults)  # type: ignore[arg-type]
    encoding = None if options.encoding is None else read_encoding(options.encoding)
    elman = ACTIVATIONS[stated.pop() if stated else "tanh"]
    return Model(name_of(source), stored, assemble(stored, elman, options.ignore, options.roles, encoding), options)


def _read(source: object, options: Options) -> Stored:
    if isinstance(source, TypedCell):
        return read_cell(source.text)
    if isinstance(source, str | os.PathLike):
        return read_file(Path(source))
    if isinstance(source, Mapping):
        return unwrap("state dict", source)
    from torch import nn

    from bridge._readers.live import scrutinised
    from bridge._readers.pytorch import read_module

    if not isinstance(source, nn.Module):
        raise InputError(f"cannot verify a {type(source).__name__}: pass a path, a state dict or an nn.Module")
    return scrutinised(read_module(source, options.ignore), source, options.ignore)
