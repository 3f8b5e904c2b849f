"""Opening a model file, by its suffix."""

import os
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bridge._readers.checkpoints import unwrap
from bridge._readers.stored import EXPORT, MAX_FILE_BYTES, SETTINGS, Stored
from bridge._readers.typed import read_json
from formal.errors import InputError


def read_file(path: Path) -> Stored:
    """A suffix that is not known, such as `.ckpt`, `.bin` or `.pth.tar`, means a PyTorch file."""
    suffix = path.suffix.lower()
    if suffix in (".onnx", ".keras", ".h5"):
        raise InputError(f"sinc does not read {suffix} files: save the weights from PyTorch, with {EXPORT}")
    kind, read = _READERS.get(suffix, ("PyTorch", _read_pytorch))
    try:
        _check_is_whole(path)
    except FileNotFoundError:
        raise InputError("no such file: check the path") from None
    except OSError as error:
        raise InputError(f"cannot open the file: {error.strerror}") from None
    try:
        _check_unpacked_size(path)
        return read(path)
    except InputError:
        raise
    except Exception as error:  # The libraries raise all kinds on damaged bytes.
        detail = (str(error).strip().split(". ")[0].splitlines() or [type(error).__name__])[0]
        raise InputError(
            f"not a whole {kind} file ({detail[:120]}): it is cut short, damaged or in another format. Copy or "
            "save it again; sinc goes by the suffix, and reads .pt, .pth, .ckpt, .safetensors, .npz and .json"
        ) from error


def _check_is_whole(path: Path) -> None:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("this is a folder or a device, not a file: name the model files themselves")
    if not size:
        raise InputError("the file is empty: save or download it again")
    if size > MAX_FILE_BYTES:
        raise InputError(f"the file has {size:,} bytes, and sinc reads at most 1 GiB: save the weights alone")
    with path.open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            raise InputError("this is a Git LFS pointer, not the weights: fetch them with `git lfs pull`")


def _check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError("the file unpacks to more than the 1 GiB that sinc reads: save the weights alone")


def _read_pytorch(path: Path) -> Stored:
    from bridge._readers.pytorch import load_weights_only

    return unwrap("PyTorch", load_weights_only(path))


def _read_npz(path: Path) -> Stored:
    with path.open("rb") as file:
        archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
        try:
            return unwrap("npz", dict(archive))
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
    raise InputError(
        "the file holds pickled objects, which could run code, so they were not opened. Save plain arrays: "
        "np.savez('weights.npz', **{key: value.numpy() for key, value in model.state_dict().items()})"
    )


def _read_safetensors(path: Path) -> Stored:
    from safetensors import safe_open

    with safe_open(os.fspath(path), framework="numpy") as file:
        metadata = file.metadata() or {}
        tensors = {key: file.get_tensor(key) for key in sorted(file.keys())}
    # Other tools write keys such as `language` too, and mean something else by them.
    version = metadata.get("sinc_format")
    if version not in (None, "1"):
        raise InputError(f"the file has sinc_format {version!r}, and this sinc reads 1: upgrade sinc")
    known = SETTINGS if version else ("activation",)
    return Stored("safetensors", tensors, {key: metadata[key] for key in known if key in metadata})


_READERS: dict[str, tuple[str, Callable[[Path], Stored]]] = {
    ".json": ("JSON", read_json),
    ".npz": ("npz", _read_npz),
    ".safetensors": ("safetensors", _read_safetensors),
}
