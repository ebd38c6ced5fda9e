"""The report stage: one HTML file that holds its figures, data, style and script."""

import hashlib
import re
from base64 import b64encode
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.analysis.claims import NOT_TESTED, RULES
from tabenc.config.folder import Folder
from tabenc.config.sources import File
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json, write_text
from tabenc.figures import catalogue
from tabenc.report import formats, side_by_side, summary, verdicts
from tabenc.report.methods.write import methods
from tabenc.report.runs import run_table
from tabenc.report.terms import Glossary

HERE = Path(__file__).parent
TYPES = {
    ".svg": "image/svg+xml",
    ".pdf": "application/pdf",
    ".csv": "text/csv",
    ".tex": "text/plain",
    ".bib": "text/plain",
}


def write_report(study: Study, folder: Folder) -> None:
    results = AnalysedStudy(study, folder)
    index = read_json(catalogue.index(folder))
    if index["format"] != catalogue.FORMAT:
        raise TabencError(f"{folder.figures} was drawn by another version of tabenc; draw it again")
    entries = index["items"]
    claims, paper = verdicts.tested(results, entries), methods(results)
    write_text(folder.methods, paper.latex)
    write_text(folder.references, paper.bibtex)

    comparisons = side_by_side.comparisons(results)
    names = ["report.js", "compare.js"] if comparisons else ["report.js"]
    scripts = [(HERE / name).read_text(encoding="utf-8") for name in names]
    templates = Environment(
        loader=FileSystemLoader(HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["with_codes"] = _with_codes
    page = templates.get_template("report.html").render(
        title=study.title or folder.name,
        version=version("tabenc"),
        settings=study.analysis,
        experiments=summary.experiments(results),
        caveats=summary.caveats(results),
        unlearnt=summary.unlearnt(results),
        formats=formats.of_untrained_models(results),
        lost_rows=list(formats.lost_rows(results)),
        baselines=list(formats.beside_baselines(results)),
        too_easy=summary.too_easy(results),
        mixtures=summary.mixtures(results),
        leaders=summary.leaders(results),
        factors=summary.factors(results),
        key=summary.key(results),
        comparisons=comparisons,
        accuracy_tables=side_by_side.accuracy_tables(results),
        claims=claims,
        claim_files=_addresses(folder, next(i for i in catalogue.ITEMS if i.stem == "claims")),
        lacking=_lacking(results, entries),
        rules=RULES,
        sections=_sections(folder, entries, claims),
        paper=paper,
        paper_files={file.name: _address(file) for file in (folder.methods, folder.references)},
        runs=run_table(results),
        new_terms=Glossary().new_in,
        scripts={_hash(script): script for script in scripts},
    )
    write_text(folder.report, page)


def _hash(script: str) -> str:
    """The checksum by which the page's content security policy admits a script."""
    return b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _sections(
    folder: Folder, entries: verdicts.Index, claims: list[dict[str, Any]]
) -> dict[str, list[dict[str, Any]]]:
    """The items that the study has, by category, each with the verdicts that cite it."""
    sections: dict[str, list[dict[str, Any]]] = {}
    for item in catalogue.ITEMS:
        # The claims are on the first screen, and the published models matter only if one was run.
        on = "table4_models" if item.stem == "table6_models" else item.stem
        if item.stem == "claims" or entries[on]["needs"]:
            continue
        first, addresses = item.files(folder)[0], _addresses(folder, item)
        drawing = ElementTree.parse(first).iterfind(".//{*}text") if item.kind == "figure" else ()
        words = " ".join(text.text or "" for text in drawing)
        links = ((claim, link) for claim in claims for link in claim["links"].values())
        citations = [(claim, link) for claim, link in links if link.stem == item.stem]
        cited = {row: link.target for _, link in citations for row in link.rows}
        entry = item._asdict() | entries[item.stem] | {"files": addresses, "words": words}
        entry |= {"citations": citations, "cited": cited}
        sections.setdefault(item.category, []).append(entry)
    return sections


def _lacking(results: AnalysedStudy, entries: verdicts.Index) -> dict[str, Any]:
    """How many claims and items the study cannot give, and what each needs.

    A study of the user's own files is not told about the paper's data sets.
    """
    claims = results["claims"][results["claims"]["verdict"] == NOT_TESTED]
    items = [item for item in catalogue.ITEMS if entries[item.stem]["needs"]]
    tests = (test for one in results.study.experiments.values() for test in one.data.test.values())
    own_data = all(isinstance(test, File) for test in tests)
    needs = [] if own_data else list(zip(claims["claim"], claims["evidence"], strict=True))
    needs += [
        (item.title, entries[item.stem]["needs"].removeprefix("Not drawn. "))
        for item in items
        if not (own_data and item.stem in catalogue.OF_THE_PAPERS_DATA)
    ]
    return {"claims": len(claims), "figures": len(items), "needs": needs}


def _with_codes(text: str) -> Markup:
    """The text as HTML in which no encoding's name breaks across lines."""
    return Markup(re.sub(r"\bT\w+(-\w+){4}", r"<code>\g<0></code>", str(escape(text))))


def _addresses(folder: Folder, item: catalogue.Item) -> dict[str, str]:
    """The item's files as data addresses, by what follows its stem in their names."""
    files = [*item.files(folder), *filter(Path.exists, [item.full_file(folder)])]
    return {file.name.removeprefix(item.stem): _address(file) for file in files}


def _address(file: Path) -> str:
    return f"data:{TYPES[file.suffix]};base64,{b64encode(file.read_bytes()).decode()}"
