"""The README and the manual as data: their pages, code blocks, links, and the command line that they describe."""

import re
from functools import cache
from pathlib import Path

import typer
from markdown_it import MarkdownIt

from bridge._cli.app import app

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    """The language and the text of each fenced block, in order."""
    return [(token.info, token.content) for token in _tokens(page) if token.type == "fence"]


def links(page):
    """Where each link and picture leads."""
    inline = (child for token in _tokens(page) for child in token.children or ())
    return [child.attrs.get("href") or child.attrs["src"] for child in inline if child.type in ("link_open", "image")]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = _tokens(page)
    headings = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@cache
def commands():
    """Each command and group of commands, under what is typed for it, such as `sinc study counting`."""

    def below(name, command):
        yield name, command
        for word, each in getattr(command, "commands", {}).items():
            yield from below(f"{name} {word}", each)

    return dict(below("sinc", typer.main.get_command(app)))


def flags_of(command):
    return {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("--")}
