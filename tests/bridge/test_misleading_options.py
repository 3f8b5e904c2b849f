"""Options that are easy to get wrong, and what the message says about them."""

import pytest

from bridge import InputError, verify
from tests.cli import sinc
from tests.models import counter


def test_a_typed_cell_has_no_start_token():
    result = sinc("verify", "--cell", "a=1,b=-1,U=1", "--tokens", "#()", "--start", "#")
    assert result.exit_code == 2
    assert "as h0" in result.stderr


def test_tokens_as_a_list():
    with pytest.raises(InputError, match="one string"):
        verify(counter(), tokens=["(", ")"])
