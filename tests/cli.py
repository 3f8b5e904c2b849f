"""Running `sinc` in the test's own process."""

import json

from typer.testing import CliRunner

from bridge._cli.app import app


def sinc(*arguments):
    """The result, with `exit_code`, `stdout` and `stderr`. A crash fails the test."""
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]
