"""The paragraph that says how a study's intervals and tests were made."""

from tabenc.analysis import luck
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.clusters import is_clustered
from tabenc.analysis.contrasts import FIT
from tabenc.analysis.roles import ALL
from tabenc.report.methods.text import Cite, Text


def paragraph(results: AnalysedStudy) -> Text:
    yield from _accuracy(results)
    yield from _speed(results)


def _accuracy(results: AnalysedStudy) -> Text:
    kinds = set(results["accuracies"]["resampled"])
    if luck.NO_INTERVAL in kinds:
        yield "Where the runs were too few to show the variation between them, "
        yield "we gave no interval and no test. "
    if kinds - {luck.NO_INTERVAL}:
        yield "An accuracy's 95% interval over examples is the adjusted Wald interval"
        yield from (Cite("agresti1998"), ", and a difference's is that for paired proportions")
        yield from (Cite("bonett2012"), ". ")
        places = [place for place in results.places(list(results.sizes())) if place[1] != ALL]
        if any(is_clustered(results.outcomes(*place).get("table")) for place in places):
            yield "Where a set had ten or more tables, which its questions shared, both were "
            yield from (
                "widened by the design effect of clustering by table",
                Cite("korn1998"),
                ". ",
            )
    if kinds & {luck.SEEDS, luck.RUNS}:
        yield "We took the variance between runs to be proportional to m(1 − m), "
        yield from ("where m is their mean accuracy", Cite("wedderburn1974"))
        yield ", and pooled its estimate over encodings"
        yield ", from the residuals of a factorial fit where they had one seed" * (
            luck.RUNS in kinds
        )
        yield from (". That gave a score interval", Cite("wilson1927"))
        yield from (" with an effective sample size", Cite("korn1998"))
        yield from (", to which we added room for an outcome that no run had", Cite("hanley1983"))
        yield from (". Errors were combined by recovering their variances", Cite("zou2008"), ". ")
    if kinds - {luck.NO_INTERVAL}:
        yield "An encoding has learnt if it beats the best of some rules that do not do the task, "
        yield from ("at a false discovery rate of 5%", Cite("benjamini1995"), ". ")
    if luck.SEEDS in kinds:
        yield "Its mean also had to be unlikely in a bootstrap of the other encodings' runs. "
    if results["anova"]["eta2"].notna().any():
        chosen = results.study.analysis.terms
        names = {"main": "the main effects", "two_way": "the main effects and two-way interactions"}
        given = chosen if isinstance(chosen, str) else ", ".join(chosen)
        yield f"A Type II ANOVA on the runs, with {names.get(given, f'the terms {given}')}, "
        yield "gave each term's share of the variance (η²). "
    if results["anova"]["p"].notna().any():
        yield from ("Its tests allow for unequal variances", Cite("box1954"))
        yield from (" and for what the runs of one seed share", Cite("hedges2007"), ". ")
    if results["contrasts"]["p"].notna().any():
        yield "Levels were compared by two-sided tests on encodings "
        yield "that differ in one factor alone"
        yield ", or on a least-squares fit under a budget or where there were none" * bool(
            (results["contrasts"]["resampled"] == FIT).any()
        )
        yield from (", with Holm's correction within each test set", Cite("holm1979"), ".")


def _speed(results: AnalysedStudy) -> Text:
    analysis = results.study.analysis
    if results["speed"]["reached_at"].notna().any() and len(results["speed_contrasts"]):
        yield f" The steps to a validation accuracy of {analysis.threshold:g}% are censored times"
        yield from (Cite("kaplan1958"), ", so we compared levels by the restricted mean")
        yield from (Cite("royston2013"), " of their logarithm: a run counts midway between the ")
        yield "validations around its first passage, or at the recipe's last step if it has none."
    if len(results["effect_kinds"]):
        yield f" A run had converged if it validated within {analysis.margin:g} points of 100%. "
        yield "To judge final accuracy we bounded each contrast"
        yield from (Cite("manski1990"), ", as if any other run could yet score 100%.")
