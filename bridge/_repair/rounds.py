"""Fine-tuning and verifying in turn. A round is kept only on the verifier's word about its file."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from bridge._repair.outcome import Outcome, Version, is_better, promise
from bridge._repair.writing import Writer, Written
from bridge._reports.findings import Findings
from bridge._verify import examine
from bridge._watch import Watch
from formal.arithmetic import Arithmetic
from formal.deadline import Deadline
from formal.network import Network
from formal.verdicts import Proved, Refuted, Verdict

_VERIFYING = 1 / 8
_TUNING = 1 / 3
"""The shares of the time limit for one verification, and for one round's fine-tuning."""


@dataclass
class Rounds:
    """`tell` is given each round's number and verdict."""

    writer: Writer
    arithmetic: Arithmetic
    seconds: float
    seed: int
    device: str
    watch: Watch
    tell: Callable[[int, Verdict], None]
    _verdicts: list[Verdict] = field(default_factory=list)

    def run(self) -> Outcome:
        source, deadline = self.writer.source, Deadline.after(self.seconds)
        unchanged = self.writer.written(source.network, source.specification())
        before = examine(source, self.arithmetic, Deadline.after(self._limit), self.device, self.watch)
        # The file was read back as the same network, so a second verdict could differ only by the clock.
        same = Version(unchanged, replace(before, model=unchanged.model))
        self._best = Outcome("fine-tuning", before, same, self._limit, reason=_obstacle(before))
        try:
            if isinstance(before.verdict, Refuted) and not (self._best.reason or self.watch.interrupted):
                self._tune(before.verdict, deadline)
        except KeyboardInterrupt:
            self.watch.interrupted = True
        best = replace(self._best, rounds=tuple(self._verdicts), interrupted=self.watch.interrupted)
        if best.interrupted and not best.kept:
            return replace(best, reason="Ctrl-C came before any round had done better")
        return best if best.kept or best.reason else replace(best, reason="no round did better: try a longer --timeout")

    @property
    def _limit(self) -> float:
        return _VERIFYING * self.seconds

    def _tune(self, verdict: Refuted, deadline: Deadline) -> None:
        from neural.tuning.tuner import Tuner, one_thread_if_small

        source = self.writer.source
        tuner = Tuner(source.network, source.specification(), self.writer.naming.free, self.seed)
        if verdict.word.length > tuner.longest:
            reason = f"its shortest known failure is longer than the {tuner.longest:,} tokens that it can be trained on"
            self._best = replace(self._best, reason=reason)
            return
        tuner.learn(verdict.word)
        while (spare := deadline.remaining - self._limit) > 0 and not (tuner.is_done or self.watch.interrupted):
            with one_thread_if_small(source.network):
                network = tuner.improved(deadline.within(min(spare, _TUNING * self.seconds)))
            if network is None:
                continue
            latest = self._judged(network)
            if isinstance(latest, Proved):
                return
            if isinstance(latest, Refuted):
                tuner.learn(latest.word)

    def _judged(self, network: Network) -> Verdict:
        written: Written = self.writer.written(network, self.writer.source.specification())
        findings = examine(written.model, self.arithmetic, Deadline.after(self._limit), self.device)
        self._verdicts.append(verdict := findings.verdict)
        best = self._best
        if is_better(verdict, best.before.verdict) and promise(verdict) > promise(best.after.findings.verdict):
            self._best = replace(best, after=Version(written, findings), kept=len(self._verdicts))
        self.tell(len(self._verdicts), verdict)
        return verdict


def _obstacle(findings: Findings) -> str | None:
    """Why fine-tuning cannot begin, if it cannot."""
    if isinstance(findings.verdict, Proved):
        return "it is proved already"
    if not isinstance(findings.verdict, Refuted):
        return "the verifier found no failure to learn from: try a longer --timeout"
    if findings.specification.readout == "zero" and findings.model.network.layers[-1].kind != "relu":
        return "the readout zero needs a state of exactly 0, and fine-tuning reaches that only through a ReLU"
    return None
