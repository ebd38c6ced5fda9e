"""The paper's claims that a study tests, each with links to what shows its evidence."""

from typing import Any, NamedTuple

import pandas as pd

from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.analysis.claims import CLAIMS, NOT_TESTED, Claim
from tabenc.figures import catalogue
from tabenc.figures.cited import Frame, frames_of
from tabenc.figures.drawn import anchor

Index = dict[str, dict[str, Any]]  # the figures stage's entry for each stem


class Citation(NamedTuple):
    """What a verdict's link marks in one figure or table."""

    stem: str
    target: str  # the id that the link leads to
    rows: list[str]  # the anchors of a table's rows, the target first
    frames: list[Frame]  # a figure's panels, and the rows in them


WHOLE = Frame(0, 0, 100, 100)


def tested(results: AnalysedStudy, index: Index) -> list[dict[str, Any]]:
    """The verdicts, each with a citation under the text of each of its links."""
    claims, rows = {claim.text: claim for claim in CLAIMS}, []
    drawn = {item.stem: item for item in catalogue.ITEMS if not index[item.stem]["needs"]}
    verdicts = results["claims"]
    for row in verdicts[verdicts["verdict"] != NOT_TESTED].itertuples():
        claim, links = claims[row.claim], {}
        place = None if pd.isna(row.test_set) else (row.experiment, row.test_set)
        if claim.figure in drawn:
            drawing = drawn[claim.figure].file(results.folder, ".svg")
            frames = frames_of(drawing, place, claim.rows) if place else []
            target = f"{claim.figure}--claim-{row.Index}"
            links["figure"] = Citation(claim.figure, target, [], frames or [WHOLE])
        if claim.table in drawn and place:
            cited = _rows(index, claim, place)
            links["numbers"] = Citation(claim.table, [*cited, claim.table][0], cited, [])
        rows.append(
            row._asdict() | {"place": results.label(place) if place else "", "links": links}
        )
    return rows


def _rows(index: Index, claim: Claim, place: Place) -> list[str]:
    """The anchors of the rows that hold the claim's evidence. A sweep has one for each variant."""
    there = [name for block in index[claim.table]["blocks"] for name in block["anchors"]]
    wanted = [anchor(claim.table, place, name) for name in claim.rows]
    of_variants = tuple(f"{name}-" for name in wanted if claim.table == "table7_m1")
    return [name for name in there if name in wanted or name.startswith(of_variants)]
