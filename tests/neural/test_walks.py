import re

import numpy as np
import pytest

from formal.errors import InputError
from formal.languages.catalogue import ANB2N, ANBN, ANBNCN, SHUFFLE2
from formal.languages.dyck import DYCK1
from formal.specification import Specification
from neural.data.sets import examples_of, strings_in
from neural.data.walks import accepted_strings
from neural.metrics import score
from neural.weights import Architecture, initial


@pytest.mark.parametrize(("language", "times"), [(ANBN, (1, 1)), (ANB2N, (1, 2)), (ANBNCN, (1, 1, 1))])
def test_a_sparse_language_is_covered(language, times):
    strings = {"".join(letter * n * each for letter, each in zip("abc", times, strict=False)) for n in range(1, 51)}
    assert set(strings_in(language, "train", 0)) == {text for text in strings if len(text) <= 50}
    assert set(strings_in(language, "long", 0)) == {text for text in strings if 52 <= len(text) <= 100}


def test_shuffled_brackets_balance_each_kind():
    strings = accepted_strings(SHUFFLE2.machine, 300, 2, 20, np.random.default_rng(0))
    for text in strings:
        assert DYCK1.grammar.recognises(re.sub(r"[][]", "", text))
        assert DYCK1.grammar.recognises(re.sub(r"[()]", "", text).replace("[", "(").replace("]", ")"))
    assert len(set(strings)) > 200


def test_what_does_not_exist_is_refused():
    with pytest.raises(InputError, match="no string of 3 to 3"):
        accepted_strings(ANBN.machine, 1, 3, 3, np.random.default_rng(0))
    with pytest.raises(InputError, match="only dyck1 and semi-dyck1"):
        strings_in(ANBN, "zigzag", 0)


def test_classes_get_dead_strings_and_are_scored_by_the_greatest_output():
    examples = examples_of(Specification(ANBN, "classes"), "validation", 0)
    assert 0.2 < examples.targets[np.arange(len(examples)), examples.lengths - 1, 2].mean() < 0.5
    architecture = Architecture(outputs=3)
    weights = initial(architecture, "random", [0])
    weights["head.weight"][:], weights["head.bias"][:] = 0, [-3, -1, -2]
    incomplete = examples.targets[..., 1] & examples.matters
    assert score(architecture, weights, examples).fpf[0] == pytest.approx(incomplete.cumprod(1).sum(1).mean())
