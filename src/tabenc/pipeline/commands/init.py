"""`tabenc init`: give a study's folder its Snakefile, configs and profiles."""

from pathlib import Path

from tabenc import SNAKEFILE
from tabenc.core.errors import TabencError
from tabenc.core.files import copy_file, visible_files

TEMPLATE = SNAKEFILE.parents[1]  # a folder of the wheel, or else the clone
EDITABLE = ("Snakefile", "config.yaml", "presets", "profiles", "slurm")
SCHEMA = "workflow/config.schema.json"  # the first line of each config names it, for editors


def init(folder: Path) -> list[Path]:
    """Write the missing files and the current schema, and return the files that were left alone."""
    if folder.exists() and not folder.is_dir():
        raise TabencError(f"{folder} is a file; name a folder")
    snakefile = folder / "Snakefile"
    if snakefile.is_file() and b"tabenc.SNAKEFILE" not in snakefile.read_bytes():
        raise TabencError(
            f"{snakefile} does not take the installed workflow, so nothing was written. If an "
            "earlier tabenc made this folder, delete its Snakefile, workflow/ and envs/, after "
            "saving any edits of yours to them, and run this again. Otherwise name a new folder"
        )
    kept = []
    for file in (file for part in EDITABLE for file in visible_files(TEMPLATE / part)):
        target = folder / file.relative_to(TEMPLATE)
        if target.exists() or target.is_symlink():
            kept.append(target)
        else:
            copy_file(file, target)
    copy_file(TEMPLATE / SCHEMA, folder / SCHEMA)
    return kept
