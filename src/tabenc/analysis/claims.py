"""The paper's claims, and the rule that gives this study's verdict on each."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tabenc.analysis import roles
from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.analysis.anova import p_of_gap
from tabenc.analysis.contrasts import B_BY_M, E_BY_PE, FIT
from tabenc.analysis.intervals import ALPHA
from tabenc.encoding.grid import BY_NAME, FACTORS
from tabenc.scoring.scored_study import WHOLE, where

SUPPORTED, CONTRADICTED = "supported", "contradicted"
UNDECIDED, NOT_TESTED = "undecided", "not tested"
NOTHING_LEARNT = "No encoding is shown to have learnt the task, so the scores cannot tell."
TOO_FEW_SEEDS = "The runs are too few to show the luck of training: that takes {} seeds."
OTHER_MODELS = (
    "The claim is about a trained BART that generates, and this study's models cannot judge it."
)
STRONG = 0.5  # a correlation above this counts as strong
PAPER_SPEEDUP = {"forward": 50, "backward": 16}

RULES = {
    "gain": "Supported if the difference is positive with a Holm-adjusted p of at most 0.05, "
    "contradicted if it is negative with such a p.",
    "no difference": "Supported if every 95% interval lies within the margin, while the encodings "
    "do differ by more than twice the margin. Contradicted if one lies wholly beyond the margin, "
    "with a Holm-adjusted p of at most 0.05.",
    "interaction": "Supported if the ANOVA term has a Holm-adjusted p of at most 0.05. Failing to "
    "find an interaction does not contradict it.",
    "largest effect": "Supported if the factor's η² is at least twice that of every other main "
    "effect, contradicted if another's is at least twice its own. The larger must have a "
    "Holm-adjusted p of at most 0.05, and the gap between the two a p of at most 0.05.",
    "correlation": f"Supported if the 95% interval of r over encodings lies above {STRONG}, "
    "contradicted if it lies below.",
    "speed-up": "Supported if the benchmark reaches both figures. Other hardware or another kernel "
    "cannot contradict them.",
}


class Verdict(NamedTuple):
    verdict: str
    evidence: str
    place: Place | None = None


class Claim(NamedTuple):
    text: str
    section: str
    rule: str
    judge: Callable[[AnalysedStudy], Verdict]
    figure: str  # the file stems of the figures and tables that show its evidence
    table: str = ""
    rows: Sequence[str] = ()  # the rows of that table which hold the evidence


def gain(rows: pd.DataFrame) -> str:
    """The verdict on a claim that all of these contrasts are positive."""
    significant = rows["p_holm"] <= ALPHA
    if (significant & (rows["value"] < 0)).any():
        return CONTRADICTED
    return SUPPORTED if significant.all() else UNDECIDED


def no_difference(rows: pd.DataFrame, margin: float, spread: float) -> str:
    """The verdict on a claim of no difference. `spread` is the best accuracy minus the worst."""
    beyond = (rows["low"] > margin) | (rows["high"] < -margin)
    if (beyond & (rows["p_holm"] <= ALPHA)).any():
        return CONTRADICTED
    within = (rows["low"] > -margin) & (rows["high"] < margin) & rows["p"].notna()
    # If no model learns anything, no factor makes a difference, but that supports no claim.
    return SUPPORTED if within.all() and spread > 2 * margin else UNDECIDED


def _contrast(
    results: AnalysedStudy, data: Sequence[str], names: Sequence[str], equal: bool = False
) -> Verdict:
    if not (places := results.in_role(*data)):
        return Verdict(NOT_TESTED, f"Needs runs tested on {_data(data)}.")
    # Where tables lost rows, only the examples that were read whole compare levels of T.
    for place in (one for name, own in places for one in [(name, own), (name, own + WHOLE)]):
        rows = results.at("contrasts", place).dropna(subset="value")
        rows = rows[rows["contrast"].isin(names)]
        if rows.empty:
            continue
        evidence = _evidence(rows)
        if not equal:
            return Verdict(gain(rows), evidence, place)
        margin = results.study.analysis.margin
        spread = np.ptp(results.at("accuracies", place)["value"])
        verdict = no_difference(rows, margin, spread)
        if verdict == SUPPORTED and len(rows) < len(names):
            return Verdict(UNDECIDED, f"{evidence} Not every level was compared.", place)
        if verdict == UNDECIDED and spread <= 2 * margin:
            evidence += " All encodings score alike here."
        return Verdict(verdict, evidence, place)
    return Verdict(NOT_TESTED, f"Needs runs that can estimate {names[0]} on {_data(data)}.")


def _places_with_paper_levels(results: AnalysedStudy) -> Iterator[Place]:
    """The synthetic test sets whose ANOVA has no format, RPE or BMATCH, which the paper lacks."""
    for place in results.in_role(*roles.SYNTHETIC):
        levels = where(results.runs, experiment=place[0])[["T", "PE", "B"]]
        if not levels.isin(BY_NAME).any(axis=None):
            yield place


def _interaction(results: AnalysedStudy, term: str) -> Verdict:
    for place in _places_with_paper_levels(results):
        for row in where(results.at("anova", place), term=term).dropna(subset="p").itertuples():
            evidence = f"η² = {row.eta2:.3f}, Holm {_p(row.p_holm)}."
            return Verdict(SUPPORTED if row.p_holm <= ALPHA else UNDECIDED, evidence, place)
    return Verdict(NOT_TESTED, f"Needs {term} in analysis.terms, and enough runs to test it.")


def _largest(results: AnalysedStudy, factor: str) -> Verdict:
    for place in _places_with_paper_levels(results):
        table = results.at("anova", place).set_index("term")
        effects = table.reindex(FACTORS)
        if effects["p"].isna().any():
            continue
        rival = effects["eta2"].drop(factor).idxmax()
        ours, theirs = effects.loc[factor], effects.loc[rival]
        p = p_of_gap(ours, theirs)
        evidence = f"η² = {ours.eta2:.3f} for {factor}, against {theirs.eta2:.3f} for {rival}, "
        evidence += f"{_p(p)}."
        for verdict, larger, smaller in ((SUPPORTED, ours, theirs), (CONTRADICTED, theirs, ours)):
            if larger.eta2 >= 2 * smaller.eta2 and max(larger.p_holm, p) <= ALPHA:
                return Verdict(verdict, evidence, place)
        return Verdict(UNDECIDED, evidence, place)
    return Verdict(NOT_TESTED, "Needs a test of all five main effects on synthetic data.")


def _mixability(results: AnalysedStudy) -> Verdict:
    for name in results.sizes():
        experiment = results.study.experiments[name]
        if getattr(experiment.data.train, "similarity", None) != 1:
            continue
        for test_set in list(roles.similarities(experiment))[-1:]:
            rows = where(results.at("m1", (name, test_set)), model="TAPAS")
            if len(rows):
                named = rows.assign(
                    contrast=(rows["variant"] + ": M1 − M0").str.lstrip(": "), pairs=1
                )
                return Verdict(gain(rows), _evidence(named), (name, test_set))
    return Verdict(NOT_TESTED, "Needs TAPAS with and without M1, trained at S = 1, tested lower.")


def _agreement(results: AnalysedStudy) -> Verdict:
    for row in where(results["correlation"], over="encodings").itertuples():
        verdict = SUPPORTED if row.low > STRONG else CONTRADICTED if row.high < STRONG else None
        for role in ("structure", "wikisql"):
            if reason := _cannot_tell(results, results.in_role(role)[0][0]):
                return Verdict(UNDECIDED, reason)
        evidence = f"r = {row.value:.2f} [{row.low:.2f}, {row.high:.2f}] over {row.n} encodings."
        return Verdict(verdict or UNDECIDED, evidence.replace("-", "−"))
    return Verdict(NOT_TESTED, "Needs 4 encodings tested on both the structure set and WikiSQL.")


def _speedup(results: AnalysedStudy) -> Verdict:
    if (timings := results.benchmarks()) is not None:
        ours = where(timings, kernel="sparse", mask="M3", tokens=16384)
        found = ours.groupby("pass")["speedup"].min().dropna()
        if all(name in found for name in PAPER_SPEEDUP):
            reached = all(found[name] >= figure for name, figure in PAPER_SPEEDUP.items())
            evidence = ", ".join(f"{found[name]:.1f}× {name}" for name in PAPER_SPEEDUP)
            evidence += f" on {ours['hardware'].iloc[0]}"
            return Verdict(SUPPORTED if reached else UNDECIDED, evidence + ".")
    return Verdict(NOT_TESTED, "Needs the benchmark of sparse attention for M3 at 16,384 tokens.")


def _data(data: Sequence[str]) -> str:
    names = {"wikisql": "WikiSQL", "wtq": "WTQ", "structure": "the structure set"}
    return names.get(data[0], "synthetic data")


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _evidence(rows: pd.DataFrame) -> str:
    return "; ".join(map(_describe, rows.itertuples())) + "."


def _describe(row: Any) -> str:
    def signed(number: float) -> str:
        return f"{number:+.1f}".replace("-", "−")

    text = f"{row.contrast} = {signed(row.value)}"
    if np.isnan(row.low):
        return text
    text += f" [{signed(row.low)}, {signed(row.high)}]"
    if row.resampled == FIT:
        text += f", fit to {row.units} encodings"
    else:
        text += (
            f", {row.pairs} pair{'s' * (row.pairs > 1)}, {row.seeds} seed{'s' * (row.seeds > 1)}"
        )
    return f"{text}, Holm {_p(row.p_holm)}"


def _gain(text: str, section: str, data: Sequence[str], *names: str) -> Claim:
    judge = partial(_contrast, data=data, names=names)
    return Claim(text, section, "gain", judge, _figure(names[0]), "contrasts", names)


def _same(text: str, section: str, data: Sequence[str], *names: str) -> Claim:
    judge = partial(_contrast, data=data, names=names, equal=True)
    return Claim(text, section, "no difference", judge, _figure(names[0]), "contrasts", names)


def _figure(contrast: str) -> str:
    if contrast == E_BY_PE:
        return "figure7_positions_embeddings"
    of_tokens_or_bias = contrast == B_BY_M or contrast[:2] in ("T1", "B1")
    return "figure5_differences" if of_tokens_or_bias else "figure2_differences"


def _of_a_term(
    text: str, rule: str, judge: Callable[[AnalysedStudy, str], Verdict], term: str
) -> Claim:
    return Claim(
        text,
        "5.1",
        rule,
        lambda results: judge(results, term),
        "variance_shares",
        "effect_sizes",
        [term],
    )


SYNTHETIC, WIKISQL = roles.SYNTHETIC, ["wikisql"]
CLAIMS = [
    _gain("Table-wide positions beat cell-wise ones", "5.2", SYNTHETIC, "TPE − CPE"),
    _of_a_term("Positions matter most", "largest effect", _largest, "PE"),
    _gain("Row and column embeddings help", "5.2", SYNTHETIC, "E1 − E0"),
    _gain("Those embeddings matter most under CPE", "5.1, C.5", SYNTHETIC, E_BY_PE),
    _gain("The mask M1 beats no mask", "5.2", SYNTHETIC, "M1 − M0"),
    _of_a_term("Masks interact with positions", "interaction", _interaction, "M:PE"),
    _of_a_term("Masks interact with embeddings", "interaction", _interaction, "M:E"),
    _same("Special tokens make no difference", "5.1", SYNTHETIC, "T1 − T0", "T2 − T0"),
    _same("The bias alone makes no difference", "5.1", SYNTHETIC, "B1 − B0"),
    _gain("The bias helps most without a mask", "C.4", ["structure"], B_BY_M),
    Claim(
        "M1 helps TAPAS on unfamiliar tables",
        "5.5",
        "gain",
        _mixability,
        "figure4_mixability",
        "table7_m1",
        ["TAPAS"],
    ),
    _gain("M1 beats no mask on WikiSQL", "5.3", WIKISQL, "M1 − M0"),
    _gain("M3 beats no mask on WikiSQL", "5.3", WIKISQL, "M3 − M0"),
    _gain("M5 beats no mask on WikiSQL", "5.3", WIKISQL, "M5 − M0"),
    _same("M3 and M1 score alike on WikiSQL", "5.3", WIKISQL, "M3 − M1"),
    _gain("M1 beats no mask on WTQ", "C.2", ["wtq"], "M1 − M0"),
    Claim(
        "The structure set predicts WikiSQL", "C.3", "correlation", _agreement, "figure6_agreement"
    ),
    Claim(
        "M3 is 50× faster forward, 16× backward",
        "5.4",
        "speed-up",
        _speedup,
        "figure3_lengths_speedup",
    ),
]


def _cannot_tell(results: AnalysedStudy, experiment: str) -> str:
    """The reason why this experiment can give no verdict, if there is one."""
    if seeds := results.seeds_lacking(experiment):
        return TOO_FEW_SEEDS.format(seeds)
    return "" if results.learnt(experiment) else NOTHING_LEARNT


def verdicts(results: AnalysedStudy) -> pd.DataFrame:
    rows = []
    all_unlike = not results.sizes() and not results.scores.empty
    for claim in CLAIMS:
        verdict, evidence, place = claim.judge(results)
        if all_unlike and claim.rule != "speed-up":
            evidence = OTHER_MODELS
        if place and (reason := _cannot_tell(results, place[0])):
            verdict, evidence = UNDECIDED, reason
        rows.append(
            (claim.text, claim.section, claim.rule, verdict, evidence, *(place or ("", "")))
        )
    columns = ["claim", "section", "rule", "verdict", "evidence", "experiment", "test_set"]
    return pd.DataFrame(rows, columns=columns)
