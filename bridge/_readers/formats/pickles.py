"""Counting the entries of a PyTorch file before it is loaded, which takes long and much memory if they are many."""

import io
import mmap
import pickletools
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, BinaryIO, cast

from bridge._readers.limits import MAX_ENTRIES, check_entries

_LEGACY_PREAMBLE = 3
"""The pickles that come before the checkpoint: a magic number, a version, and a description of the system."""
_PREAMBLE_OPCODES = 100

_NUMBERS_TO_APPEND = re.compile(rb"(?:G.{8}|K.|M..|J.{4})++(?=e)", re.DOTALL)


def check_pickle(path: Path) -> None:
    for count in accumulate(_entries_in_file(path)):
        check_entries(count)


def _entries_in_file(path: Path) -> Iterator[int]:
    with suppress(ValueError, IndexError, zipfile.BadZipFile):  # PyTorch will name any damage.
        if not zipfile.is_zipfile(path):
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                for _ in range(_LEGACY_PREAMBLE):
                    list(islice(pickletools.genops(cast(BinaryIO, data)), _PREAMBLE_OPCODES))
                yield from _entries(data, data)
            return
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if member.filename.endswith("/data.pkl") and member.file_size > MAX_ENTRIES:
                    content = archive.read(member)
                    yield from _entries(io.BytesIO(content), content)


def _entries(stream: Any, content: bytes | mmap.mmap) -> Iterator[int]:
    """How many values are put in a dictionary, but for those that hold such values. The stack says which do."""
    stack: list[bool] = []
    marks: list[int] = []
    for opcode, _, _ in pickletools.genops(stream):
        if opcode.name == "MARK":
            marks.append(len(stack))
            if numbers := _NUMBERS_TO_APPEND.match(content, stream.tell()):  # A history of losses can be long.
                stream.seek(numbers.end())
            continue
        takes, holds = opcode.stack_before, False
        if takes:
            to_mark = pickletools.markobject in takes
            first = marks.pop() - takes.index(pickletools.markobject) if to_mark else len(stack) - len(takes)
            operands, stack[first:] = stack[first:], []
            holds = any(operands)
            if opcode.name in ("SETITEM", "SETITEMS"):
                holds = True
                yield operands[2::2].count(False)
        stack += [holds] * len(opcode.stack_after)
