"""Length by length, keep the few most extreme states of each configuration."""

from collections.abc import Iterator

import numpy as np

from formal.networks.kernel.cells import Indices
from formal.networks.kernel.counting import ranks
from formal.networks.ledger import Work
from formal.networks.search.runner import Batch, Links, Runner, traced

_REMEMBERED = 2**24
_WIDTHS = (8, 32, 128, 512, 2048, 8192)


def widening(runner: Runner) -> Work:
    """Ever wider searches. While no failure is known, each goes twice as far as the last."""
    for turn, width in enumerate(_WIDTHS):
        yield from search(runner, width, max(100 << turn, runner.ledger.bound + 50))


def search(runner: Runner, width: int, longest: int) -> Work:
    ledger = runner.ledger
    for links, batch in levels(runner, width):
        for column in runner.wrong(batch, len(links))[:1]:
            ledger.offer(runner.word(traced(links, column)), batch.worst[column])
        yield 3 * runner.cost(len(batch))
        if len(links) >= min(longest, ledger.longest):
            return


def levels(runner: Runner, width: int, failure: Indices | None = None) -> Iterator[tuple[Links, Batch]]:
    """The strings tried at each length, from about `width` states for each configuration.

    Given a `failure`, its prefixes are kept, and from its length on no string that looks wrong is extended.
    """
    random, room = np.random.default_rng(width), runner.capacity // len(runner.table.letters)
    batch, remembered, prefix = runner.start, 0, 0
    links: Links = []
    while remembered < _REMEMBERED:
        parents, letters, _ = runner.table.successors(batch.configurations)
        if not len(parents):
            return
        batch = runner.advance(batch[parents], letters)
        links.append((parents, letters))
        yield links, batch
        going = np.ones(len(batch), bool)
        if failure is not None and len(links) <= len(failure):
            prefix = np.flatnonzero((parents == prefix) & (letters == failure[len(links) - 1]))[0]
            going[prefix] = False
        if failure is not None and len(links) >= len(failure):
            going &= batch.worst >= 0
        kept = np.flatnonzero(going)
        kept = kept[_extremes(batch[kept], width, room, random)] if len(kept) else kept
        if failure is not None and len(links) < len(failure):
            kept, prefix = np.append(prefix, kept), 0
        batch, remembered = batch[kept], remembered + len(kept)
        links[-1] = parents[kept].astype(np.int32), letters[kept].astype(np.int16)


def _extremes(batch: Batch, width: int, room: int, random: np.random.Generator) -> Indices:
    """In each group: the least margins, the ends along units and random directions, and a random share."""
    groups = ranks(*batch.configurations)
    order = np.argsort(groups, kind="stable")
    groups, sizes = groups[order], np.bincount(groups)
    starts = sizes.cumsum() - sizes
    width = max(1, min(width, room // len(sizes)))
    if sizes.max() <= width:
        return _within(order, batch, room)
    states = np.nan_to_num(np.arcsinh(batch.states[:, order]))
    states -= (np.add.reduceat(states, starts, axis=1) / sizes)[:, groups]
    states /= np.maximum.reduceat(np.abs(states), starts, axis=1)[:, groups] + 1e-12
    count = min(width // 2, 24)
    axes = states[random.permutation(len(states))[: (count + 1) // 2]]
    slanted = random.standard_normal((count - len(axes), len(states))) @ states
    scores = np.vstack([np.nan_to_num(batch.margins[:, order]), axes, -axes, slanted, -slanted])
    chance = random.random(len(order))
    scores += chance * 1e-13  # Of equal states, one is enough.
    extreme = (scores == np.minimum.reduceat(scores, starts, axis=1)[:, groups]).any(axis=0)
    ranked = np.lexsort((chance, ~extreme, groups))
    place = np.arange(len(order)) - starts[groups]
    return _within(order[ranked[place < width + len(batch.margins)]], batch, room)


def _within(columns: Indices, batch: Batch, room: int) -> Indices:
    """Where the groups alone are too many, those nearest to failing stay."""
    return columns if len(columns) <= room else columns[np.argsort(batch.worst[columns])[:room]]
