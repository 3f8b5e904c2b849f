"""The safetensors files that sinc trains, which say all that `sinc verify` would ask for."""

import json
from pathlib import Path
from typing import Any

import safetensors.numpy

from formal.errors import InputError, abridged
from formal.languages.catalogue import BUILT_IN
from formal.languages.definition import text_of
from formal.network import Kind
from formal.specification import Specification
from neural.weights import Weights


def check_suffix(path: Path) -> None:
    if path.suffix.lower() != ".safetensors":
        raise InputError(
            f"--out {abridged(str(path))} must end in .safetensors: that is the format, and sinc goes by suffixes"
        )


def settings_of(specification: Specification, kind: Kind) -> dict[str, str]:
    """A user's machine goes in whole, so the model needs no other file."""
    language, end = specification.language.name, specification.alphabet.end
    return {
        "sinc_format": "1",
        "language": language if language in BUILT_IN else text_of(Path(language)),
        "readout": specification.readout_name,
        "tokens": specification.alphabet.tokens,
        **({"end": end} if end else {}),
        **({"activation": kind} if kind in ("relu", "tanh") else {}),
    }


def model_file(state: Weights, settings: dict[str, str], record: dict[str, Any]) -> bytes:
    """`record` says how it was trained. safetensors orders metadata at random, so the header is sorted afterwards."""
    file = safetensors.numpy.save(state, settings | {"training": json.dumps(record)})
    end = 8 + int.from_bytes(file[:8], "little")
    header = json.dumps(json.loads(file[8:end]), sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header + file[end:]
