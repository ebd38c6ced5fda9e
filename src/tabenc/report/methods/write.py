"""A study's methods, as plain text and as LaTeX, with the works that they cite."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.figures.formats import latex
from tabenc.report.methods import experiment, statistics
from tabenc.report.methods.text import Cite

BIBLIOGRAPHY = Path(__file__).parents[1] / "references.bib"


class Methods(NamedTuple):
    paragraphs: list[str]
    latex: str
    bibtex: str


def methods(results: AnalysedStudy) -> Methods:
    pieces = [list(experiment.paragraph(results, name)) for name in results.study.experiments]
    pieces.append(list(statistics.paragraph(results)))
    entries = {
        re.split("[{,]", entry)[1]: entry
        for entry in BIBLIOGRAPHY.read_text(encoding="utf-8").strip().split("\n\n")
    }
    cited = dict.fromkeys(one for own in pieces for one in own if isinstance(one, Cite))

    def written(cite: Callable[[str], str], escape: Callable[[str], str]) -> list[str]:
        return [
            "".join(cite(one) if isinstance(one, Cite) else escape(one) for one in own)
            for own in pieces
        ]

    in_latex = written(r"~\cite{{{}}}".format, lambda text: " ".join(map(latex, text.split(" "))))
    return Methods(
        written(lambda key: f" ({_author_and_year(entries[key])})", str),
        "% Its citations are in references.bib.\n{\\sloppy\n" + "\n\n".join(in_latex) + "\\par}\n",
        "\n\n".join(entries[key] for key in cited) + "\n",
    )


def _author_and_year(entry: str) -> str:
    fields = dict(re.findall(r"(\w+) = \{(.*)\}", entry))
    names = [author.split(",")[0] for author in fields["author"].split(" and ")]
    return f"{' and '.join(names) if len(names) < 3 else f'{names[0]} et al.'}, {fields['year']}"
