"""Which sets deserve detail, and in which units. With an outlook, those nearest to failing before the horizon."""

from dataclasses import dataclass

import numpy as np

from formal.network import Network
from formal.networks.kernel.cells import Indices
from formal.networks.kernel.elementary import Floats
from formal.networks.kernel.forms import Form
from formal.networks.search.outlook import Danger, Outlook

_SLOPE = 3.0
_SLOPE_IN_MERGING = 0.3
"""A hull is exact along its longest axis, and a split undoes a width there. So merging minds the slope less."""
_FLOOR = 1e-3
_NEAR = 0.003


@dataclass(frozen=True)
class Steering:
    """`gating` is 1 for a unit that the next step's gates read, and 0 for an LSTM's c.

    A gate is curved, so any width in its input loses precision. A width in c matters only as far as a failure
    depends on it: many cells just grow, deep in tanh's flat part.
    """

    gating: Floats
    outlook: Outlook

    @classmethod
    def of(cls, network: Network, outlook: Outlook) -> "Steering":
        parts = [np.repeat([0.0, 1.0] if layer.kind == "lstm" else [1.0], layer.units) for layer in network.layers]
        return cls(np.concatenate(parts), outlook)

    def halvings(self) -> Indices:
        slopes = np.mean([np.abs(danger.slopes).mean(axis=1) for danger in self.outlook] or [0.1], axis=0)
        weights = _SLOPE * slopes + self.gating + _FLOOR
        return np.asarray(np.rint(np.log2(weights.max() / weights)), np.int64)

    def weights(self, length: int, sets: Form, groups: Indices, slope: float = _SLOPE) -> Floats:
        """How much a unit of width counts, for each unit and set."""
        if danger := self._at(length):
            return np.asarray(slope * np.abs(danger.slopes[:, groups]) + self.gating[:, None] + _FLOOR)
        return np.asarray(self.gating[:, None] + 1 / (1 + sets.magnitude))

    def features(self, length: int, sets: Form, groups: Indices) -> Floats:
        """A row for each set. Sets with like rows lose little by merging."""
        if self._at(length):
            weights = self.weights(length, sets, groups, _SLOPE_IN_MERGING)
            return np.hstack([(sets.low * weights).T, (sets.high * weights).T])
        squashed = self.gating == 0
        features = np.hstack([sets.low.T, sets.high.T])
        features[:, np.tile(squashed, 2)] = np.arcsinh(features[:, np.tile(squashed, 2)]) / 2
        return features

    def urgency(self, length: int, sets: Form, groups: Indices) -> Floats:
        """One over the distance that each set has left. The estimate is rough, so a group's spread is added."""
        if not (danger := self._at(length)):
            return np.ones(len(groups))
        slopes = danger.slopes[:, groups]
        reach = np.abs((slopes[:, None] * sets.generators).sum(axis=0)).sum(axis=0)
        by_zonotope = (slopes * sets.centre - np.abs(slopes) * sets.radius).sum(axis=0) - reach
        by_box = np.minimum(slopes * sets.low, slopes * sets.high).sum(axis=0)
        left = danger.offsets[groups] + np.maximum(by_zonotope, by_box)
        least, most = np.full(len(danger.offsets), np.inf), np.full(len(danger.offsets), -np.inf)
        np.minimum.at(least, groups, left)
        np.maximum.at(most, groups, left)
        return np.asarray(1 / (left - np.minimum(least, 0)[groups] + _NEAR * (most - least)[groups] + 1e-9))

    def _at(self, length: int) -> Danger | None:
        return self.outlook[length - 1] if length <= len(self.outlook) else None
