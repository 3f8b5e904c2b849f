"""The results as Markdown: a row for each network, and each target beside what was measured."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from benchmarks.networks.runs import FINDERS, PROVERS, Row, Settings
from benchmarks.networks.zoo import LARGE


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def cells(row: Row) -> list[object]:
    sinc, peers = row.sinc, row.peers
    bounds = [f"{peers[x].bound}{'+' * peers[x].is_cut}" if x in peers else "" for x in PROVERS]
    failures = [each or "none" for each in (sinc.failure, *(peers[name].failure for name in FINDERS))]
    return [row.entry.name, f"{sinc.seconds:.1f}", *failures, "all" if sinc.bound == math.inf else sinc.bound, *bounds]


def _names(rows: Sequence[Row]) -> str:
    return f": {', '.join(row.entry.name for row in rows)}" if rows else ""


def _met(holds: bool) -> str:
    return "yes" if holds else "**no**"


def _targets(rows: Sequence[Row], limit: float) -> Iterator[list[str]]:
    if small := [row for row in rows if row.entry.is_small]:
        done = sum(row.sinc.is_complete and row.sinc.seconds <= limit for row in small)
        target = f"80 % of networks of up to 8 units get a proved shortest counterexample (or a proof) in {limit:g} s"
        yield [target, f"{done} of {len(small)}, {done / len(small):.0%}", _met(done >= 0.8 * len(small))]
    for peer in FINDERS:
        pairs = [(row.sinc.failure or math.inf, row.peers[peer].failure or math.inf) for row in rows]
        lost = [row for row, (ours, theirs) in zip(rows, pairs, strict=True) if ours > theirs]
        won = sum(ours < theirs for ours, theirs in pairs)
        measured = f"shorter on {won}, equal on {len(rows) - won - len(lost)}, longer on {len(lost)}{_names(lost)}"
        yield [f"No counterexample is longer than that of {peer}", measured, _met(not lost)]
    lost = [row for row in rows if row.peers["boxes"].bound > row.sinc.bound]
    unsettled = [row for row in rows if row.peers["boxes"].is_cut and not row.sinc.is_complete and row not in lost]
    measured = f"lower on {len(lost)} of {len(rows)}{_names(lost)}"
    if unsettled:
        measured += f"; the boxes ran out of time on {len(unsettled)}{_names(unsettled)}"
    yield ["The bound is at least that of 256 boxes a group", measured, _met(not lost)]
    for row in rows:
        if row.entry == LARGE:
            sinc = row.sinc
            measured = f"{sinc.seconds:.1f} s, {sinc.mebibytes:,.0f} MiB"
            target = f"A 2 by 200 LSTM gets an answer within {limit:g} s and 2 GiB"
            yield [target, measured, _met(sinc.seconds <= limit and sinc.mebibytes <= 2048)]
    wrong = [row for row in rows if row.contradictions()]
    yield ["No peer contradicts sinc", f"{len(wrong)} do{_names(wrong)}", _met(not wrong)]


def _bounds(rows: Sequence[Row]) -> Iterator[list[object]]:
    for peer in PROVERS:
        if pairs := [(row.sinc.bound, row.peers[peer].bound) for row in rows if peer in row.peers]:
            signs = Counter((ours > theirs) - (ours < theirs) for ours, theirs in pairs)
            medians = (f"{median(each):g}" for each in zip(*pairs, strict=True))
            yield [peer, len(pairs), *medians, signs[1], signs[0], signs[-1]]


def summary(rows: Sequence[Row], settings: Settings) -> str:
    replays = Counter(row.sinc.replay for row in rows if row.sinc.replay)
    header = ["Network", "sinc, s", "Failure: sinc", *FINDERS, "Bound: sinc", *PROVERS]
    method = (
        f"{len(rows)} networks, one core each. sinc had --timeout {settings.limit:g}, and its time is the whole "
        f"command's. Each peer had as much CPU time, but at least 1 s and at most {settings.cap:g} s; the boxes had "
        f"{settings.limit:g} s wherever sinc left a gap. A peer stops once it has beaten sinc or matched a complete "
        "answer, and + marks a bound whose peer was stopped. Z3 has no tanh, so it gets the ReLU networks. "
        f"Replays: {', '.join(f'{count} {name}' for name, count in replays.items()) or 'none'}."
    )
    tables = (
        _table(["Target", "Measured", "Met"], list(_targets(rows, settings.limit))),
        _table(
            ["Bounds", "Networks", "sinc's median", "Its median", "sinc higher", "Equal", "Lower"], list(_bounds(rows))
        ),
        _table(header, [cells(row) for row in rows]),
    )
    return "\n\n".join([method, *tables])
