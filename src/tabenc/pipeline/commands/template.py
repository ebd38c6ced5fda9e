"""`tabenc init`: the workflow's files, from the wheel or from the checkout."""

import filecmp
import hashlib
from pathlib import Path

from tabenc.core.errors import TabencError
from tabenc.core.files import copy_file, visible_files, write_json
from tabenc.pipeline.identity.basis import first_few
from tabenc.pipeline.identity.code import PACKAGE
from tabenc.pipeline.workflow.freeze import TEMPLATE

PARTS = ("Snakefile", "config.yaml", "envs", "presets", "profiles", "slurm", "workflow")
# A hash of each line that was written, by which `tabenc upgrade` tells a user's edits from ours.
WRITTEN, FORMAT = Path("workflow/.written.json"), 1


def template_files() -> dict[str, Path]:
    """Each file, by its path in a study's folder."""
    origin = TEMPLATE if TEMPLATE.is_dir() else PACKAGE.parents[1]
    files = (file for part in PARTS for file in visible_files(origin / part))
    return {file.relative_to(origin).as_posix(): file for file in files}


def copy_template(folder: Path) -> None:
    """Write nothing unless every file is new or already the same."""
    targets = {folder / name: file for name, file in template_files().items()}
    taken = [target for target in targets if target.exists() or target.is_symlink()]
    if own := [str(t) for t in taken if not (t.is_file() and filecmp.cmp(t, targets[t], False))]:
        raise TabencError(
            f"{first_few(own)} would be overwritten, so nothing was written; "
            "name a new folder, or run `tabenc upgrade` in this one"
        )
    for target, file in targets.items():
        copy_file(file, target)
    record_template(folder)


def record_template(folder: Path) -> None:
    files = {name: line_hashes(lines_of(file)) for name, file in template_files().items()}
    joined = {name: " ".join(hashes) for name, hashes in files.items()}
    write_json(folder / WRITTEN, {"format": FORMAT, "files": joined})


def lines_of(file: Path) -> list[bytes]:
    return file.read_bytes().splitlines()


def line_hashes(lines: list[bytes]) -> list[str]:
    return [hashlib.sha256(line).hexdigest()[:8] for line in lines]
