"""Opening a model file, by its suffix."""

import os
import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from bridge._readers.formats.checkpoints import unwrap
from bridge._readers.formats.typed import read_json
from bridge._readers.limits import MAX_FILE_BYTES
from bridge._readers.stored import SETTINGS, Stored
from formal.errors import InputError


def read_file(path: Path, ignore: Sequence[str] = ()) -> Stored:
    """A suffix that is not known, such as `.ckpt`, `.bin` or `.pth.tar`, means a PyTorch file."""
    suffix = path.suffix.lower()
    if suffix in (".h5", ".hdf5"):
        raise InputError(f"sinc does not read {suffix} files: load it in Keras 3, then model.save('model.keras')")
    readers: dict[str, tuple[str, Callable[[Path], Stored]]] = {
        ".json": ("JSON", read_json),
        ".keras": ("Keras", _read_keras),
        ".npz": ("npz", _read_npz),
        ".onnx": ("ONNX", partial(_read_onnx, ignore=ignore)),
        ".safetensors": ("safetensors", _read_safetensors),
    }
    kind, read = readers.get(suffix, ("PyTorch", _read_pytorch))
    try:
        _check_is_whole(path)
    except FileNotFoundError:
        raise InputError("no such file: check the path") from None
    except InputError:
        raise
    except ValueError:
        raise InputError("the path has a character that no file's name can hold, such as NUL: check it") from None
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
            "save it again; sinc goes by the suffix, and reads .pt, .pth, .ckpt, .safetensors, .npz, .json, .onnx "
            "and .keras"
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
    from bridge._readers.formats.pytorch import load_weights_only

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
        keys = {key: key for key in file.keys()}  # noqa: SIM118
        # `save_model` stores tied weights once, and notes in the metadata which name stands for which.
        keys = {dropped: kept for dropped, kept in metadata.items() if kept in keys} | keys
        if any(file.get_slice(key).get_dtype().startswith(("BF", "F8")) for key in keys.values()):
            import ml_dtypes  # noqa: F401 - it teaches NumPy these types, and is slow to load
        tensors = {name: file.get_tensor(key) for name, key in sorted(keys.items())}
    # Other tools write keys such as `language` too, and mean something else by them.
    version = metadata.get("sinc_format")
    if version not in (None, "1"):
        raise InputError(f"the file has sinc_format {version!r}, and this sinc reads 1: upgrade sinc")
    known = SETTINGS if version else ("activation", "head_activation")
    return Stored("safetensors", tensors, {key: metadata[key] for key in known if key in metadata})


def _read_onnx(path: Path, ignore: Sequence[str]) -> Stored:
    _require("onnx", "onnx")
    from bridge._readers.formats.onnx_graphs.file import read_onnx

    return read_onnx(path, ignore)


def _read_keras(path: Path) -> Stored:
    _require("h5py", "keras")
    from bridge._readers.formats.keras_archives.file import read_keras

    return read_keras(path)


def _require(package: str, extra: str) -> None:
    if find_spec(package) is None:
        raise InputError(
            f"reading .{extra} files needs the package {package}, which is not installed: "
            f'run pip install ".[{extra}]" in sinc\'s folder'
        )
