"""The table of accuracy by the user's own columns."""

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.figures.drawn import Block, Drawn, LacksDataError, by_place, estimate, number, spaced

ACROSS = 3  # values in one block


def slices(results: AnalysedStudy) -> Drawn:
    if (data := results["slices"]).empty:
        raise LacksDataError(
            "a column of your test examples in analysis.slices. If it is there, the examples "
            "predate that setting: delete their file under data/"
        )
    blocks = []
    for place, own in by_place(data):
        order = results.at("accuracies", place)["label"]
        for column, rows in own.groupby("slice", sort=False):
            groups = [group.set_index("label") for _, group in rows.groupby("group", sort=False)]
            for chunk in (groups[at : at + ACROSS] for at in range(0, len(groups), ACROSS)):
                firsts = [group.iloc[0] for group in chunk]
                header = ["Encoding", *(f"{one['group']} (n = {one['n']:,})" for one in firsts)]
                cells = [
                    {row.Index: estimate(row) for row in group.itertuples()} for group in chunk
                ]
                lines = [[spaced(label), *(one[label] for one in cells)] for label in order]
                lines.append(["shortcut", *(number(one["shortcut"]) for one in firsts)])
                blocks.append(
                    Block(f"{results.label(place)}, by {column}", header, lines, footer=1)
                )
    return Drawn(data, blocks=blocks)
