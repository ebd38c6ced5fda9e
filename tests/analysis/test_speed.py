"""Steps to the threshold as censored times, and effects of speed beside those of ability."""

from functools import partial
from math import ceil, exp, log
from statistics import mean

import numpy as np
import pandas as pd
import pytest
import speed_error_rates
from scipy.stats import gmean, ttest_1samp
from simulated_curves import RECIPE, jumping
from statsmodels.duration.survfunc import SurvfuncRight

import tabenc
from tabenc.analysis import speed
from tabenc.analysis.effect_kinds import classify
from tabenc.config.experiment import RunId
from tabenc.encoding.grid import LEVELS
from tabenc.figures.cost import training_tokens
from tabenc.figures.learning import share_reached
from tabenc.figures.speed import caveats
from tabenc.report.speed_or_ability import speed_or_ability

TWO = ["T0-M0-TPE-B0-E1", "T0-M1-TPE-B0-E1"]
NEVER = 10**9
DIVERGED = RunId("a", "T0-M3-TPE-B0-E1", 0)


@pytest.fixture(scope="module")
def twelve(tmp_path_factory):
    """M1 is sooner than M0 in every run, and ends alike. M3 is mostly stuck. CPE generalises."""
    jumps = {}

    def jump(run, noise):
        typical = {"M0": 1500, "M1": 300, "M3": 1500 if run.seed == 0 else NEVER}
        jumps[run.encoding, run.seed] = typical[run.encoding[3:5]] * noise.uniform(0.7, 1.3)
        return jumps[run.encoding, run.seed]

    def final(run, test_set, noise):
        return 100 if test_set == "in_domain" else noise.normal(20 + 75 * ("CPE" in run.label), 2)

    root = tmp_path_factory.mktemp("twelve")
    return jumping(root, jump, final, diverged=[DIVERGED], patience=2000, margin=8), jumps


def test_each_run_lies_between_two_validations_or_counts_to_the_end_of_its_budget(twelve):
    results, jumps = twelve
    runs = tabenc.results(results.folder.root).speed
    assert len(runs) == 60
    for run in runs.itertuples():
        step = jumps[run.encoding, run.seed]
        if step > 2000 or (run.encoding, run.seed) == DIVERGED[1:3]:
            assert np.isnan(run.reached_at)
            assert run.restricted_steps == 3000  # and not 2,000, where patience stopped it
        else:
            assert run.below_at < step <= run.reached_at == run.below_at + 100
    assert "(17 of 60)" in " ".join(caveats(results, ["a"]))


def test_the_ratios_are_those_of_a_plain_loop(twelve):
    results, jumps = twelve

    def log_steps(encoding, seed):
        step = NEVER if (encoding, seed) == DIVERGED[1:3] else jumps[encoding, seed]
        return log(3000 if step > 2000 else 100 * ceil(step / 100) - 50)

    family = tabenc.results(results.folder.root).speed_contrasts
    assert len(family) == 5
    for row in family.itertuples():
        twins = [
            (log_steps(name, seed), log_steps(name.replace(row.first, row.second), seed))
            for name, seed in jumps
            if row.first in name
        ]
        assert row.value == pytest.approx(exp(mean(ours - theirs for ours, theirs in twins)))
        assert row.first_steps == pytest.approx(exp(mean(ours for ours, _ in twins)))
        assert 0 < row.low < row.value < row.high < np.inf
        assert (row.p_holm <= 0.05) == (row.factor == "M")


def test_each_effect_gets_its_kind(twelve):
    kinds = tabenc.results(twelve[0].folder.root).effect_kinds.set_index(["test_set", "contrast"])
    assert kinds.loc[("in_domain", "M1 − M0"), ["kind", "speed"]].tolist() == [
        "speed alone",
        "sooner",
    ]
    final = kinds.loc["structure", "TPE − CPE"]
    assert (final["kind"], final["final_accuracy"]) == ("final accuracy", "lower")
    # The gap is large and sure, but its losers have not converged.
    stuck = kinds.loc["in_domain", "M3 − M1"]
    assert stuck["high"] < -10
    assert stuck["p_holm"] <= 0.05
    assert (stuck["kind"], stuck["speed"]) == ("speed at least", "later")


def test_the_final_gap_allows_for_unconverged_and_diverged_runs(twelve):
    row = twelve[0].at("effect_kinds", ("a", "in_domain")).set_index("contrast").loc["M3 − M1"]
    # Three encodings have 4 of 5 runs 45 points short of 100, and the fourth all 4 of 4.
    room, lost = 45 * (3 * 4 / 5 + 1) / 4, 1 / 20
    assert row["final_high"] == pytest.approx((1 - lost) * (row["high"] + room) + 100 * lost)
    assert row["final_low"] == pytest.approx((1 - lost) * row["low"] - 100 * lost)


def test_the_first_screen_names_the_better_level_first(twelve):
    of_speed, of_ability = speed_or_ability(twelve[0], "a")
    assert of_speed.startswith("M1 ")
    assert "M0 than M3" in of_speed
    for words in ("M1 ends within", "points of M0", "above TPE on structure", "43 of 59"):
        assert words in of_ability
    assert "M3" not in of_ability


@pytest.mark.parametrize(
    ("final", "p", "ratio", "ratio_p", "reached", "kind"),
    [
        ((3, 9), 0.01, (0.3, 0.6), 0.01, 100, "both"),
        ((-9, -3), 0.01, (0.5, 2), 0.5, 100, "final accuracy"),
        ((3, 9), 0.2, (0.5, 2), 0.5, 100, "cannot tell"),
        ((1, 9), 0.01, (0.3, 0.6), 0.01, 100, "speed at least"),
        ((-2, 2), 0.5, (2, 3), 0.01, 100, "speed alone"),
        ((-2, 2), 0.5, (0.95, 1.05), 0.5, 100, "neither"),
        ((-2, 2), 0.5, (0.95, 1.05), 0.5, 10, "speed at most"),
        ((np.nan, np.nan), np.nan, (np.nan, np.nan), np.nan, 100, "cannot tell"),
    ],
)
def test_the_rules_of_the_manual(final, p, ratio, ratio_p, reached, kind):
    bounded = {"contrast": "x", "final_low": final[0], "final_high": final[1], "p_holm": p}
    steps = {"contrast": "x", "value": mean(ratio), "low": ratio[0], "high": ratio[1]}
    steps |= {"p_holm": ratio_p, "first_reached": reached, "second_reached": 100}
    assert classify(pd.DataFrame([bounded]), pd.DataFrame([steps]), 2)["kind"].item() == kind


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Whatever the schedule, M1 jumps at step 320 and M0 at 1,520."""
    sweep = {"recipe.steps": [0, 1000, 3000]}
    return jumping(
        tmp_path_factory.mktemp("swept"),
        lambda run, noise: 320 if "M1" in run.label else 1520,
        encodings=TWO,
        seeds=[0],
        sweep=sweep,
        threshold=60,
    )


def test_a_shorter_recipe_does_not_pass_for_faster_learning(swept):
    family = swept["speed_contrasts"].set_index("factor")
    assert family.loc["steps", ["value", "horizon"]].tolist() == pytest.approx([1, 1000])
    assert family.loc["M", "value"] == pytest.approx(350 / (1000 * 1550) ** 0.5)
    assert swept["speed"].query("M == 'M0'")["steps_to_threshold"].tolist() == [1000, 1000]


def test_too_few_runs_give_no_interval_and_no_kind(swept):
    assert swept["speed_contrasts"][["low", "high", "p"]].isna().all(axis=None)
    assert set(swept["effect_kinds"]["kind"]) == {"cannot tell"}


def test_a_threshold_that_a_shortcut_passes_is_flagged(often, twelve):
    for results, passed in (often, True), (twelve[0], False):
        assert set(results["effect_kinds"]["threshold_by_shortcut"]) == {passed}
        assert ("shortcut" in " ".join(caveats(results, ["a"]))) == passed


def test_compute_is_counted_in_tokens(swept):
    tokens = training_tokens(swept, "a").set_index("label")["tokens"]
    for run in swept.study.runs():
        lengths = pd.read_json(swept.folder.predictions(run, "in_domain"), lines=True)
        examples = 8 * swept.study.settings(run).recipe.steps
        assert tokens[run.label] == pytest.approx(examples * lengths["input_tokens"].mean())


@pytest.fixture(scope="module")
def often(tmp_path_factory):
    """Both runs pass the threshold at once, and the shortcut passes it too."""
    return jumping(
        tmp_path_factory.mktemp("often"),
        lambda run, noise: NEVER,
        encodings=TWO[:1],
        seeds=[0],
        recipe=RECIPE | {"steps": 600},
        sweep={"recipe.validate_every": [20, 300]},
        threshold=10,
    )


def test_validating_more_often_does_not_pass_for_faster_learning(often):
    assert often["speed"]["restricted_steps"].tolist() == [10, 150]
    assert often["speed_contrasts"]["value"].tolist() == pytest.approx([1])


def test_runs_that_were_stopped_below_the_threshold_are_not_compared(twelve):
    runs = twelve[0]["speed"]
    assert speed.speed_contrasts(twelve[0], "a", runs.replace("patience", "stop_at"), None).empty


def test_the_curve_is_that_of_statsmodels():
    draws = np.random.default_rng(0)
    steps, budget = 100.0 * draws.integers(1, 30, 80), draws.choice([1000, 2000], 80)
    reached_at = np.where(steps <= budget, steps, np.nan)
    runs = pd.DataFrame({"reached_at": reached_at, "below_at": steps - 100, "budget": budget})
    oracle = SurvfuncRight(np.minimum(steps, budget), steps <= budget)
    curve = dict(zip(*share_reached(runs), strict=True))
    expected = 100 - 100 * oracle.surv_prob
    assert [curve[step] for step in oracle.surv_times] == pytest.approx(expected)


@pytest.mark.parametrize("seeds", [1, 2, 3, 5])
def test_the_error_rates_hold_with_shared_seeds_and_runs_that_never_learn(seeds):
    kind = partial(speed_error_rates.study, m1=500, never=0.2, favour=0.1, slow_gain=10)
    rates = speed_error_rates.rates(kind, 12, seeds, trials=13)
    assert np.isnan(rates["misses"]) if seeds == 1 else rates["misses"] <= 8
    assert (rates[["false speed", "false final"]] <= 8).all()


def m1_against_m0(of_m1, of_others):
    """The contrast's row, if the grid's runs learn at these steps, one for each seed or for all."""
    runs = speed_error_rates.runs_of(120, 3)
    steps = np.where(runs["M"] == "M1", np.resize(of_m1, 3)[runs["seed"]], of_others)
    ratios = speed.StepRatios(runs, LEVELS).tests(speed_error_rates.seen(runs, steps), 100)
    ratios = ratios.query("contrast == 'M1 − M0'")
    bounded = ratios[["contrast", "p_holm"]].assign(final_low=0, final_high=0)
    return classify(bounded, ratios, 2).iloc[0]


def test_an_interval_covers_the_seeds_and_every_step_between_two_validations():
    middles = np.array([350, 450, 850])
    row = m1_against_m0(middles, NEVER)
    low, high = (
        np.exp(ttest_1samp(np.log(middles / 3000), 0).confidence_interval()[end])
        * gmean((middles + shift) / middles)
        for end, shift in enumerate([-50, 50])
    )
    assert [row["ratio_low"], row["ratio_high"]] == pytest.approx([low, high])


@pytest.mark.parametrize(
    ("m1", "m0", "said"),
    [(5, 95, "cannot tell"), (5, 195, "sooner"), (99, 101, "sooner"), (2810, 2890, "same")],
)
def test_an_interval_holds_the_truth_however_coarse_the_validations(m1, m0, said):
    row = m1_against_m0(m1, m0)
    assert row["ratio_low"] < m1 / m0 < row["ratio_high"] and row["speed"] == said


def test_a_setting_that_only_stops_runs_gets_no_speed_contrast(tmp_path):
    sweep = {"recipe.patience": [1, 15]}
    results = jumping(tmp_path, lambda *_: 500, encodings=TWO, seeds=[0], sweep=sweep)
    assert results["speed_contrasts"]["factor"].tolist() == ["M"]
    assert "patience" in set(results["effect_kinds"]["factor"])
    assert "Levels of patience" in " ".join(caveats(results, ["a"]))
