"""The part of docs/theory.md that comes from the library. `python -m proofs.lemmas.page docs/theory.md` renews it."""

import re
import sys
import textwrap
from pathlib import Path

import networkx as nx

from proofs.lemmas.library import LEMMAS, graph, needed_for

_BEGIN, _END = "<!-- Written by proofs/lemmas/page.py, from here -->\n", "<!-- to here -->\n"


def renewed(page: str) -> str:
    before, rest = page.split(_BEGIN)
    _, after = rest.split(_END)
    return "\n".join(
        [before + _BEGIN, _drawing(), *map(_entry, (each.name for each in needed_for(LEMMAS))), _END + after]
    )


def _drawing() -> str:
    """Without the edges that a longer path implies."""
    edges = sorted(nx.transitive_reduction(graph()).edges)
    return "```mermaid\ngraph TD\n" + "".join(f"    {used} --> {user}\n" for used, user in edges) + "```\n"


def _entry(name: str) -> str:
    paragraphs = LEMMAS[name].statement, f"*Left to the reader:* {LEMMAS[name].glue}"
    return "\n\n".join([f"### {name}", *map(_wrapped, paragraphs)]) + "\n"


def _wrapped(paragraph: str) -> str:
    """With no break beside an operator, where Markdown would start a list or a quotation."""
    tied = re.sub(r" ([-+*<>=]+) ", "\N{NO-BREAK SPACE}\\1\N{NO-BREAK SPACE}", paragraph)
    return textwrap.fill(tied, width=120, break_on_hyphens=False).replace("\N{NO-BREAK SPACE}", " ")


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(renewed(path.read_text(encoding="utf-8")), encoding="utf-8")
