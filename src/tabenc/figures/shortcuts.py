"""The models beside the rules that do not do the task."""

from tabenc.analysis import easy_sets, roles
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.intervals import Estimate
from tabenc.figures.drawn import (
    A_RUN,
    Block,
    Drawn,
    LacksDataError,
    Strong,
    bounds,
    gather,
    marked,
    number,
    with_shortcut,
)
from tabenc.figures.intervals import over
from tabenc.scoring.scored_study import where


def shortcuts(results: AnalysedStudy) -> Drawn:
    if not results.sizes():
        raise LacksDataError(A_RUN)
    data = where(results.table("shortcuts"), split="test")
    names, rows = list(data["rule"].unique()), []
    for place in results.places(list(results.sizes())):
        if place[1] != roles.ALL:
            own = where(data, experiment=place[0], test_set=place[1])
            found = where(own, metric=results.metric(place[0])).set_index("rule")["accuracy"]
            best = results.at("accuracies", place).iloc[0]
            cells = [(Strong if x == found.max() else str)(number(x)) for x in found.reindex(names)]
            hard = f"{best['hard_n']:,.0f} of {best['n']:,.0f}"
            hard = "none: labels" if len(results.at("answer_labels", place)) else hard
            rows.append([results.label(place), *cells, number(best["value"]), hard])
    header = ["Test set", *(name[0].upper() + name[1:] for name in names), "Best encoding", "Hard"]
    several = len(results.study.experiments) > 1
    warnings = [
        f"{name}: " * several + warning
        for name in results.sizes()
        if (warning := easy_sets.warning(results, name))
    ]
    return Drawn(data, blocks=[Block("", header, rows)], note=" ".join(warnings))


def hard_examples(results: AnalysedStudy) -> Drawn:
    every = gather(results, "accuracies", results.places(list(results.sizes())), A_RUN)
    blocks = []
    for name in results.sizes():
        place = results.learnt_on(name)
        rows = [
            [
                marked(row),
                number(row.value),
                number(row.hard_accuracy),
                (Strong if row.learnt else str)(number(row.lead, "+.1f")),
                bounds(Estimate(row.lead, row.lead_low, row.lead_high), "+.1f"),
            ]
            for row in results.at("accuracies", place).itertuples()
        ]
        header = ["Encoding", "Accuracy", "On hard examples", "Lead", "Interval"]
        blocks.append(Block(with_shortcut(results, place), header, rows))
    return Drawn(every, blocks=blocks, note=over(results, every))
