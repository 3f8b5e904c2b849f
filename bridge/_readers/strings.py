"""A file of strings to train on, in either form that `sinc counterexamples` prints."""

import json
from pathlib import Path

from formal.errors import InputError, abridged

MAX_BYTES = 64 << 20
MAX_STRINGS = 10_000
MAX_TOKENS = 2_000


def read_strings(path: Path, alphabet: str) -> list[str]:
    """One a line, plain or under the key `string` of a JSON object. Blank lines and spaces do not count."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise InputError(f"it must be a file of at most {MAX_BYTES >> 20} MiB: check the path")
        lines = enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1)
        strings = [_string(number, line.strip(), alphabet) for number, line in lines if line.strip()]
        if len(strings) > MAX_STRINGS:
            raise InputError(f"it has more than {MAX_STRINGS:,} strings: keep fewer")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (InputError, OSError) as error:
        raise InputError(f"in {path}: {error}") from None
    return strings


def _string(number: int, line: str, alphabet: str) -> str:
    text: object = line
    if '"string"' in line:
        try:
            text = json.loads(line)["string"]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(f"line {number} is not a JSON object: give one whole object a line") from None
    if not isinstance(text, str) or not 0 < len(text := "".join(text.split())) <= MAX_TOKENS:
        raise InputError(f"line {number} must hold a string of 1 to {MAX_TOKENS:,} tokens: leave it out")
    if strange := next((token for token in text if token not in alphabet), None):
        raise InputError(f"line {number} has {abridged(strange)}: write it in the language's letters, {alphabet}")
    return text
