"""`tabenc init`: the workflow's files, from the wheel or from the checkout."""

import filecmp
import shutil
from pathlib import Path

from tabenc.core.errors import TabencError
from tabenc.core.files import atomic
from tabenc.pipeline.code import PACKAGE, TEMPLATE, sources

FILES = ("Snakefile", "config.yaml")
FOLDERS = ("envs", "presets", "profiles", "slurm", "workflow")


def copy_template(folder: Path) -> None:
    """Write nothing unless every file is new or already the same."""
    origin = TEMPLATE if TEMPLATE.is_dir() else PACKAGE.parents[1]
    paths = [origin / name for name in FILES]
    paths += [path for name in FOLDERS for path in sources(origin / name)]
    targets = {folder / path.relative_to(origin): path for path in paths}
    taken = [target for target in targets if target.exists() or target.is_symlink()]
    if own := [str(t) for t in taken if not (t.is_file() and filecmp.cmp(t, targets[t], False))]:
        more = f" and {len(own) - 3} more" if len(own) > 3 else ""
        raise TabencError(
            f"{', '.join(own[:3])}{more} would be overwritten, so nothing was written; "
            "name a new folder"
        )
    for target in targets.keys() - taken:
        with atomic(target) as scratch:
            shutil.copyfile(targets[target], scratch)
