"""The check, made before any work, that a command's results can be written and will harm nothing."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from bridge._readers.files import data_files, read_file
from formal.errors import InputError, abridged
from neural.files import check_writable, is_same_file

_WRITES_A_MODEL = ("--out", "--keep")
_MODEL_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".tar", ".safetensors", ".npz", ".onnx", ".keras", ".h5")


def check_outputs(
    outputs: Mapping[str, Path | None],
    models: Iterable[str | None] = (),
    language_file: str | None = None,
    extra: Path | None = None,
) -> None:
    """Each flag's file is writable, is no other flag's, and is nothing that the command reads. None is passed over."""
    named = {flag: path for flag, path in outputs.items() if path is not None}
    read = [Path(model) for model in models if model]
    inputs = [(model, "a model, the input itself") for model in read]
    if any(map(_exists, named.values())):
        inputs += [(data, "a model's weights") for model in read for data in _data_files(model)]
    inputs += [(Path(language_file), "the language file")] if language_file else []
    inputs += [(extra, "the strings of --extra")] if extra else []
    for flag, path in named.items():
        harmed = [what for each, what in inputs if is_same_file(path, each)]
        if flag not in _WRITES_A_MODEL and _is_a_model(path):
            harmed.append("a model")
        if harmed:
            raise InputError(f"{flag} {abridged(str(path))} would write over {harmed[0]}: name another file")
        check_writable(path)
    for one, other in combinations(named, 2):
        if is_same_file(named[one], named[other]):
            raise InputError(f"{one} and {other} name the same file: give each its own")


def _exists(path: Path) -> bool:
    with suppress(OSError):
        return path.exists()
    return False


def _data_files(model: Path) -> list[Path]:
    with suppress(InputError):  # Reading the model will say what is wrong with it.
        return data_files(model)
    return []


def _is_a_model(path: Path) -> bool:
    """With the flag's own value forgotten, the first of two models stands in its place."""
    if path.suffix.lower() == ".json":
        with suppress(InputError, ValueError):
            return bool(read_file(path))
    return path.suffix.lower() in _MODEL_SUFFIXES
