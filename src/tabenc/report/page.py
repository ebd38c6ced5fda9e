"""The report stage: one HTML file that holds its figures, data, style and script."""

import hashlib
from base64 import b64encode
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tabenc.analysis.claims import RULES
from tabenc.analysis.stored import Results
from tabenc.config.folder import Folder
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json, write_text
from tabenc.figures import catalogue
from tabenc.report import summary

HERE = Path(__file__).parent
TYPES = {
    ".svg": "image/svg+xml",
    ".pdf": "application/pdf",
    ".csv": "text/csv",
    ".tex": "text/plain",
}


def write_report(study: Study, folder: Folder) -> None:
    results = Results(study, folder)
    index = read_json(catalogue.index(folder))
    if index["format"] != catalogue.FORMAT:
        raise TabencError(f"{folder.figures} was drawn by another version of tabenc; draw it again")
    sections: dict[str, list[dict[str, Any]]] = {}
    for item in catalogue.ITEMS:
        if item.stem != "claims":  # those are on the first screen
            files = {file.suffix: _address(file) for file in item.files(folder)}
            entry = item._asdict() | index["items"][item.stem] | {"files": files}
            sections.setdefault(item.category, []).append(entry)

    script = (HERE / "report.js").read_text(encoding="utf-8")
    templates = Environment(
        loader=FileSystemLoader(HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        title=study.title or folder.name,
        version=version("tabenc"),
        settings=study.analysis,
        experiments=summary.experiments(results),
        absent=summary.absent(results),
        unlearnt=summary.unlearnt(results),
        mixtures=summary.mixtures(results),
        leaders=summary.leaders(results),
        factors=summary.factors(results),
        claims=summary.claims(results),
        rules=RULES,
        sections=sections,
        runs=summary.runs(results),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(folder.report, page)


def _address(file: Path) -> str:
    return f"data:{TYPES[file.suffix]};base64,{b64encode(file.read_bytes()).decode()}"
