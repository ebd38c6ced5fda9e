"""How sure the best encoding's lead is, on simulated seeds."""

import numpy as np
import pytest
from error_rates import exact, one_far_ahead, power, ranked, runs_of

from tabenc.analysis.leader import MOST_SEEDS, leader
from tabenc.analysis.luck import Runs
from tabenc.encoding.grid import FACTORS


def best(runs, percent, margin=2):
    compared = exact(runs, percent)
    return leader(compared, ranked(compared), margin).iloc[0]


def around(means, seeds, spread, draws=None):
    draws = draws or np.random.default_rng(0)
    return best(runs_of(len(means), seeds), draws.normal(np.tile(means, seeds), spread))


@pytest.mark.parametrize(
    ("means", "seeds", "enough"), [([90, 10], 1, 3), ([90, 10], 2, 3), ([90, 10, 10, 10], 1, 2)]
)
def test_too_few_seeds_name_no_leader_and_say_how_many_would(means, seeds, enough):
    found = around(means, seeds, 1)
    assert not found["sure"] and not found["luck_known"] and np.isnan(found["gap_low"])
    assert (found["enough_seeds"], found["more_seeds"]) == (enough, enough - seeds)
    assert found["tied_with"] == len(means) - 1 and around(means, enough, 1)["sure"]


def test_models_that_were_not_trained_need_one_seed():
    table = runs_of(2, 1).table
    runs = Runs(table, FACTORS, untrained=table["label"])
    assert best(runs, [90, 50])["sure"] and best(runs, [90, 90])["alike"]
    assert np.isnan(best(runs, [90, 89.99], margin=0.01)["more_seeds"])


def test_a_big_lead_is_clear_with_three_seeds_of_four_encodings():
    assert power(one_far_ahead, 4, 3, trials=10)["leader"] == 100


def test_a_leader_must_clear_an_unsteady_third_too():
    percent = np.array([[95, 65, 100, 5], [95, 65, 80, 5], [95, 65, 10, 5]] * 2).ravel()
    steady = np.where(np.arange(24) % 4 == 2, 63, percent)
    assert best(runs_of(4, 6), steady)["sure"] and not best(runs_of(4, 6), percent)["sure"]


def test_the_others_that_the_leader_cannot_be_told_from_are_counted():
    assert around([90, 89, 88, *[20] * 9], 5, 1)["tied_with"] == 2


def test_the_leaders_own_interval_allows_for_its_choice():
    draws = np.random.default_rng(0)
    compared = [exact(runs_of(120, 3), draws.normal(60, 10, 360)) for _ in range(10)]
    assert np.mean([ranked(one)["low"].iloc[0] > 60 for one in compared]) > 0.3
    assert all(leader(one, ranked(one), 2)["low"].item() < 60 for one in compared)


def test_the_seeds_asked_for_make_the_gap_clear_at_least_four_times_in_five():
    draws, means = np.random.default_rng(0), [70, 58, 30, 30]
    noise = np.tile([[-5], [0], [5]], 4)
    asked = int(best(runs_of(4, 3), (noise + means).ravel())["enough_seeds"])
    assert np.mean([around(means, asked, 5, draws)["sure"] for _ in range(20)]) >= 0.8
    assert np.mean([around(means, asked // 3, 5, draws)["sure"] for _ in range(20)]) < 0.5


def test_a_tie_asks_for_the_seeds_that_would_show_the_margin():
    found = best(runs_of(2, 3), [20, 80, 50, 50, 80, 20], margin=0.5)
    assert (found["for_a_gap_of"], found["enough_seeds"]) == (0.5, MOST_SEEDS)
