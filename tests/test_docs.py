"""The README and the manual are run: each `$ sinc` line must print what follows it."""

import re
import shlex
from pathlib import Path

import pytest

from bridge import verify
from tests.cli import sinc

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [block for page in PAGES for block in pattern.findall(page.read_text(encoding="utf-8"))]


@pytest.fixture(autouse=True)
def at_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


TRANSCRIPTS = [each for block in blocks("console") for each in re.split(r"^\$ ", block, flags=re.MULTILINE) if each]


@pytest.mark.parametrize("transcript", TRANSCRIPTS, ids=lambda text: text.splitlines()[0])
def test_commands_print_what_the_docs_show(transcript):
    command, _, expected = transcript.partition("\n")
    program, *arguments = shlex.split(command)
    assert program == "sinc"
    assert sinc(*arguments).stdout.strip() == expected.strip()


@pytest.mark.parametrize("code", blocks("python"), ids=range(len(blocks("python"))))
def test_python_examples_run(code, capsys):
    exec(code, {})
    assert capsys.readouterr().out


def test_json_models_verify(tmp_path):
    verdicts = []
    for text in re.findall(r"```json\n(.*?)```", (ROOT / "docs" / "models.md").read_text(encoding="utf-8"), re.DOTALL):
        (tmp_path / "model.json").write_text(text)
        verdicts.append(verify(tmp_path / "model.json").verdict)
    assert verdicts == ["refuted", "proved"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
