"""The config that a study keeps beside its results, with which anyone can run it again."""

from pathlib import Path

import yaml

from tabenc.config.sources import File
from tabenc.core.files import write_text
from tabenc.data.examples import referenced_files
from tabenc.pipeline.plan import Plan

HEADING = "# The config of this study's last start. Each start rewrites it, so edit a copy.\n"


def is_saved(plan: Plan) -> bool:
    path = plan.folder.saved_config
    return path.is_file() and path.read_bytes() == _text(plan).encode()


def save(plan: Plan) -> None:
    """Write the config, and the list of the user's files and folders that it needs."""
    write_text(plan.folder.input_list, "".join(f"{path}\n" for path in _inputs(plan)))
    write_text(plan.folder.saved_config, _text(plan))


def _text(plan: Plan) -> str:
    return HEADING + yaml.safe_dump(plan.config, sort_keys=False, allow_unicode=True)


def _inputs(plan: Plan) -> list[Path]:
    sources = (x for one in plan.study.experiments.values() for x in one.data.splits.values())
    files = {source.file for source in sources if isinstance(source, File)}
    tables = (table for file in files for table in referenced_files(file))
    named = [*plan.config.get("extensions", ()), *plan.checksums, plan.study.analysis.style]
    return sorted({*map(Path, filter(None, named)), *tables})
