"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from formal.errors import InputError, abridged


def write_atomically(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one. A link is followed, and an old file's permissions are kept."""
    try:
        target = _target(path)
        temporary = _beside(target)
        try:
            with temporary.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            with suppress(OSError):
                temporary.unlink()
    except (OSError, ValueError) as error:
        raise _refusal(path, error) from None


def check_writable(path: Path) -> None:
    """Raise now what `write_atomically` would raise after the work is done. It leaves nothing behind."""
    try:
        temporary = _beside(_target(path))
        temporary.touch(exist_ok=False)
        temporary.unlink()
    except (OSError, ValueError) as error:
        raise _refusal(path, error) from None


def is_same_file(one: Path, other: Path) -> bool:
    """Through links of both kinds, and for files that do not exist yet."""
    with suppress(OSError, ValueError):
        return os.path.realpath(one) == os.path.realpath(other) or one.samefile(other)
    return False


def is_temporary(path: Path) -> bool:
    """Whether this is what a killed `write_atomically` leaves."""
    return path.match(".sinc-*.tmp")


def _target(path: Path) -> Path:
    with suppress(FileNotFoundError):
        path.stat()
        if not path.is_file():
            raise ValueError("it is a folder or a device")
        if not os.access(path, os.W_OK):
            raise ValueError("it is read-only")
    return Path(os.path.realpath(path))


def _beside(target: Path) -> Path:
    return target.with_name(f".sinc-{secrets.token_hex(8)}.tmp")


def _refusal(path: Path, error: OSError | ValueError) -> InputError:
    cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", error)
    return InputError(f"cannot write {abridged(os.fspath(path))} ({cause}): name a file in a folder you can write to")
