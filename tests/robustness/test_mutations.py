"""Whatever is changed in a file, the outcome is a `TreeioError`, or a model that can be put to every use."""

from collections import Counter
from contextlib import suppress
from itertools import cycle
from random import Random

import pytest

import treeio
from fuzz.mutation import mutate_bytes
from fuzz.targets import TARGETS
from fuzz.uses import USES, is_wide

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("name", TARGETS)
def test_a_changed_file_is_refused_or_usable(name):
    target, rng, uses = TARGETS[name], Random(0), cycle(USES)
    seeds, refused, used = target.seeds(), 0, Counter()

    for _ in range(700):
        data = (mutate_bytes if rng.random() < 0.15 else target.mutate)(rng.choice(seeds), rng)
        try:
            model = treeio.load(data)
        except treeio.ModelFormatError:
            refused += 1
            continue
        for use in {"score"} if is_wide(model) else {"score", next(uses)}:
            with suppress(treeio.TreeioError):
                USES[use](model)
                used[use] += 1

    assert refused > 100
    assert used.keys() == USES.keys()
