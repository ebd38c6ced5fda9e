"""How should a table be encoded for a transformer?

This module and `tabenc.extend` are the public interface; the others may change between releases.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tabenc.core.errors import TabencError

if TYPE_CHECKING:
    from tabenc.analysis.results import StudyResults
    from tabenc.inference.ask import Model

__all__ = ["SNAKEFILE", "TabencError", "load", "results"]
__version__ = "0.2.0"

# The workflow, for a `module` statement. A wheel holds it under template/, and a clone at its top.
_PACKAGE = Path(__file__).resolve().parent
_TOP = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
SNAKEFILE = _TOP / "workflow/Snakefile"


def load(
    folder: str | Path,
    *,
    device: Literal["auto", "cpu", "gpu"] = "auto",
    max_tokens: int | None = None,
    overflow: Literal["error", "drop_rows"] = "error",
    extensions: Sequence[str | Path] = (),
    attention: Literal["auto", "dense", "sparse"] = "auto",
    backbone: str | Path | None = None,
) -> "Model":
    """Open a run's `model/` folder; then call `.ask(table, question)`.

    `max_tokens` is by default the length that the model was trained with, and may be up to 32,768,
    or 131,072 if it selects cells.
    A model with a level of your own needs the file that defines it among `extensions`.
    With `attention="sparse"`, memory is linear in the length of the input. T5, and a mask or a
    bias with a piece of your own, are dense whatever the setting. `backbone` says where the
    backbone of a model with adapters is, if it has moved.
    """
    from tabenc.inference.ask import Model
    from tabenc.plugins import load as load_extensions

    files = [extensions] if isinstance(extensions, str | Path) else extensions
    load_extensions(list(map(Path, files)))
    given = {"overflow": overflow, "max_tokens": max_tokens, "backbone": backbone and str(backbone)}
    settings = {key: value for key, value in given.items() if value is not None}
    return Model(Path(folder), device, attention, settings)


def results(folder: str | Path) -> "StudyResults":
    """Open a study's `results/<name>/`; then use `.scores`, `.anova`, `.predictions()` and more."""
    from tabenc.analysis.results import StudyResults

    return StudyResults(Path(folder))
