"""The paper's claims that a study tests, each with links to what shows its evidence."""

from typing import Any

import pandas as pd

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.claims import CLAIMS, NOT_TESTED
from tabenc.figures.drawn import anchor

Index = dict[str, dict[str, Any]]  # the figures stage's entry for each stem


def tested(results: AnalysedStudy, index: Index) -> list[dict[str, Any]]:
    claims, rows = {claim.text: claim for claim in CLAIMS}, []
    drawn = {stem for stem, entry in index.items() if not entry["needs"]}
    verdicts = results["claims"]
    for row in verdicts[verdicts["verdict"] != NOT_TESTED].itertuples():
        claim, place = claims[row.claim], (row.experiment, row.test_set)
        links = {"figure": claim.figure} if claim.figure in drawn else {}
        if claim.table in drawn and pd.notna(row.test_set):
            there = {name for block in index[claim.table]["blocks"] for name in block["anchors"]}
            wanted = (anchor(claim.table, place, name) for name in claim.rows)
            links["numbers"] = next((name for name in wanted if name in there), claim.table)
        label = "" if pd.isna(row.test_set) else results.label(place)
        rows.append(row._asdict() | {"place": label, "links": links})
    return rows
