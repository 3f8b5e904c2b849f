from collections import Counter
from itertools import islice, product
from random import Random

import numpy as np
import pytest
from scipy import stats

from formal.languages.dyck import DYCK1, SEMI_DYCK1
from formal.specification import Specification
from neural.data.examples import Examples
from neural.data.sampling import dyck_strings, weakened
from neural.data.splits import SPLITS, strings_of
from neural.studies.counting.jobs import data_statistics
from tests.neural import reference

# El-Naggar et al., Table 1: valid %, mean count, greatest count. The values below 1 have one digit.
TABLE_1 = {
    (DYCK1, "train"): (5.5, 4.1, 8.5),
    (DYCK1, "validation"): (5.2, 4.3, 8.9),
    (DYCK1, "long"): (2.4, 6.9, 14.3),
    (DYCK1, "zigzag"): (1.2, 114, 228),
    (DYCK1, "very-long"): (0.2, 27.2, 56.1),
    (SEMI_DYCK1, "train"): (65.3, 0.6, 2.8),
    (SEMI_DYCK1, "validation"): (65.3, 0.6, 2.9),
    (SEMI_DYCK1, "long"): (64.3, 0.6, 3.8),
    (SEMI_DYCK1, "zigzag"): (53.9, 3.0, 24.2),
    (SEMI_DYCK1, "very-long"): (63.2, 0.7, 7.4),
}


def by_rejection(random, longest):
    """The grammar run forwards, or None where the string gets too long."""
    text, pending = "", ["S"]
    while pending and len(text) <= longest:
        if (symbol := pending.pop()) == "S":
            pending += random.choices([")S(", "SS", ""], [2, 1, 1])[0]
        else:
            text += symbol
    return text if len(text) <= longest else None


def test_strings_come_as_often_as_the_grammar_run_forwards_gives_them():
    random = Random(0)
    forwards = Counter(text for _ in range(50_000) if len(text := by_rejection(random, 8) or "") >= 3)
    direct = Counter(islice(dyck_strings(3, 8, np.random.default_rng(0)), 10_000))
    assert set(direct) == {text for length in (4, 6, 8) for text in DYCK1.strings(length)}
    assert stats.chi2_contingency([[forwards[text], direct[text]] for text in direct]).pvalue > 0.01


def test_weakening_flips_half_the_openers_and_changes_half_the_lengths():
    random = np.random.default_rng(0)
    strings = [weakened("(" * 20 + ")" * 20, random) for _ in range(4000)]
    assert stats.chisquare([sum(len(x) == n for x in strings) for n in (39, 40, 41)], [1000, 2000, 1000]).pvalue > 0.01
    assert np.mean([text.count("(") for text in strings]) == pytest.approx(9.75, abs=0.12)


@pytest.mark.parametrize(("language", "split"), TABLE_1, ids=lambda each: getattr(each, "name", each))
def test_the_sets_are_those_of_table_1(language, split):
    def measured(seed):
        examples = Examples.of(strings_of(language.name, split, seed), Specification(language, "open"))
        assert not examples.targets[np.arange(len(examples)), examples.lengths - 1, 1].any()
        assert examples.matters.sum() == examples.lengths.sum()
        return data_statistics(examples)

    size, shortest, longest, _ = SPLITS[split]
    rows = [measured(seed) for seed in range(1 if size > 100 else 12)]
    slack = language is SEMI_DYCK1
    assert all(x["size"] == size and shortest - slack <= x["shortest"] <= x["longest"] <= longest + slack for x in rows)
    for column, published in zip(("valid_percent", "mean_count", "max_count"), TABLE_1[language, split], strict=True):
        values = [row[column] for row in rows]
        if (language, split) == (SEMI_DYCK1, "zigzag"):  # The paper's ten random strings are one draw too.
            assert min(values) < published < max(values)
        else:
            assert np.mean(values) == pytest.approx(published, rel=0.08, abs=0.06)


def test_the_sets_are_disjoint_and_depend_on_the_seed_alone():
    strings = [text for names in product(("dyck1", "semi-dyck1"), SPLITS) for text in strings_of(*names, 0)]
    assert len(set(strings)) == len(strings) == 40_220
    first = strings_of("semi-dyck1", "very-long", 0)
    strings_of.cache_clear()
    assert strings_of("semi-dyck1", "very-long", 1) != first == strings_of("semi-dyck1", "very-long", 0)


def test_labels():
    strings = reference.random_strings([1, 7, 40])
    examples = reference.examples(strings)
    for index, text in enumerate(strings):
        assert examples.inputs[index, : len(text)].tolist() == ["()".index(token) for token in text]
        assert examples.targets[index][examples.matters[index]].tolist() == reference.labels(text).tolist()


def test_steps_after_a_string_dies_matter_only_where_the_readout_says_so():
    assert Examples.of(["())("], Specification(DYCK1, "open")).matters.tolist() == [[True, True, False, False]]
    accept = Examples.of(["())(", "("], Specification(DYCK1, "accept"))
    assert accept.matters.tolist() == [[True] * 4, [True, False, False, False]]
    assert accept.targets[0, :, 0].tolist() == [False, True, False, False]
