from collections import Counter
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_study import TABLE3

from tabenc.analysis.anova import anova
from tabenc.config import design
from tabenc.config.analysis import parse_terms
from tabenc.config.design import choose
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import FACTORS, grid

POINTS = [encoding.levels for encoding in grid()]
MAIN, TWO_WAY = parse_terms("main", FACTORS), parse_terms("two_way", FACTORS)
ROOT = Path(__file__).parents[2]
SEEDS = range(100)


def matrix(points, terms):
    cells = {(term, tuple(p[f] for f in term)) for p in points for term in terms}
    return np.array([[tuple(p[f] for f in t) == cell for t, cell in cells] for p in points], float)


def rank(points, terms):
    return np.linalg.matrix_rank(matrix(points, terms))


@pytest.mark.parametrize(("terms", "smallest"), [(MAIN, 12), (TWO_WAY, 45)])
def test_the_smallest_budget_is_named_and_is_enough(terms, smallest):
    assert rank(POINTS, terms) == smallest
    with pytest.raises(
        TabencError, match=f"smallest that can is {smallest}, and {smallest + 1} or"
    ):
        choose(POINTS, terms, smallest - 1, 0)
    for seed in range(5):
        assert rank([POINTS[i] for i in choose(POINTS, terms, smallest, seed)], terms) == smallest


def test_a_grid_that_leaves_no_residual_says_so():
    with pytest.raises(TabencError, match="the whole grid, leaves no residual"):
        choose(POINTS[:4], TWO_WAY, 3, 0)


@given(
    points=st.lists(st.sampled_from(POINTS), min_size=1, max_size=24, unique_by=str),
    terms=st.sampled_from([MAIN, TWO_WAY, [("PE",), ("E",), ("PE", "E")]]),
    seed=st.integers(0, 2**70),
)
def test_on_any_grid_designs_are_nested_and_keep_the_rank(points, terms, seed):
    smallest, before = rank(points, terms), set()
    for budget in range(smallest, len(points) + 2):
        chosen = choose(points, terms, budget, seed)
        assert len(set(chosen)) == len(chosen) == min(budget, len(points))
        assert before <= set(chosen)
        assert before or rank([points[i] for i in chosen], terms) == smallest
        before = set(chosen)


@pytest.mark.parametrize("budget", [8, 16])
def test_two_level_factors_get_an_orthogonal_array(budget):
    points = [dict(zip(FACTORS, levels, strict=True)) for levels in product("ab", repeat=5)]
    chosen = [points[i] for i in choose(points, MAIN, budget, 0)]
    for first, second in combinations(FACTORS, 2):
        assert set(Counter((p[first], p[second]) for p in chosen).values()) == {budget // 4}


@pytest.mark.parametrize("terms", [MAIN, TWO_WAY])
def test_a_design_is_balanced_and_beats_every_random_one(terms):
    full, size = matrix(POINTS, terms), rank(POINTS, terms)

    def volume(rows):
        return np.linalg.svd(full[rows], compute_uv=False)[:size].prod()

    generator = np.random.default_rng(0)
    luckiest = max(volume(generator.permutation(120)[:60]) for _ in range(200))
    for seed in range(5):
        chosen = choose(POINTS, terms, 60, seed)
        assert volume(chosen) > luckiest
        for factor in ("PE", "B", "E"):
            assert min(Counter(POINTS[i][factor] for i in chosen).values()) >= 27


def test_only_the_seed_breaks_ties(monkeypatch):
    chosen = choose(POINTS, TWO_WAY, 60, 0)
    assert chosen != choose(POINTS, TWO_WAY, 60, 1)
    assert sorted(119 - i for i in choose(POINTS[::-1], TWO_WAY[::-1], 60, 0)) == chosen

    # Another machine finds another basis, with other rounding errors.
    def other_basis(cells, exact=design._basis):
        basis, generator = exact(cells), np.random.default_rng(0)
        rotation = np.linalg.qr(generator.normal(size=(basis.shape[1],) * 2))[0]
        return basis @ rotation + generator.normal(scale=1e-14, size=basis.shape)

    monkeypatch.setattr(design, "_basis", other_basis)
    assert choose(POINTS, TWO_WAY, 60, 0) == chosen


def test_a_design_is_the_same_in_every_release():
    assert choose(POINTS, MAIN, 12, 0) == [7, 8, 47, 50, 60, 64, 84, 91, 97, 102, 106, 118]


def test_half_of_the_papers_table_3_ranks_the_factors_as_the_docs_say():
    table = pd.read_csv(TABLE3)
    points = table[list(FACTORS)].to_dict("records")

    def effects(rows):
        found = anova(table.iloc[rows], "accuracy", TWO_WAY, FACTORS)
        return found.set_index("term")["eta2"][list(FACTORS)]

    full = effects(list(range(120)))
    halves = pd.DataFrame([effects(choose(points, TWO_WAY, 60, seed)) for seed in SEEDS])
    first, last = halves.idxmax(axis=1) == "PE", halves.idxmin(axis=1) == "B"
    assert first.iloc[0] and last.iloc[0]  # the default seed
    error = (halves - full).abs()
    lines = [
        f"| {f} | {full[f]:.3f} | {halves[f].mean():.3f} | "
        f"{error[f].mean():.3f} | {error[f].max():.3f} |"
        for f in FACTORS
    ]
    lines.append(f"PE ranks first in {first.sum()} of the designs and B last in {last.sum()}")
    print(*lines, sep="\n")
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    assert [line for line in lines if line not in page] == []
