"""The defaults of a model that is not trained: those with which it is used anywhere else.

What depends on the model's own files is settled once those are read, in tokens/stock.py.
"""

from typing import Any

from tabenc.config.load import merge
from tabenc.config.run import MOST_TOKENS

MODEL = {
    "prefix": "causal",
    "lowercase": False,
    "max_tokens": MOST_TOKENS["generate"],  # or the model's context, if that is shorter
    "max_answer_tokens": 1024,  # room to reason
    "prompt": {"chat": None},
}
RECIPE = {"validation_beams": 1}
DECODING = {"beams": 1}
LEVELS = {"M": "M0", "PE": "TPE", "B": "B0", "E": "E0"}
FORMATS = ("TMD", "THTML", "TJSON", "TCSV", "TKV", "TYAML", "TLATEX")


def with_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """An experiment as it was written, with the defaults that it takes if it has no steps.

    Those of the model and the recipe are each variant's own. A section of the wrong kind is left
    for validation to name.
    """
    model, recipe, sweep = (given.get(key, {}) for key in ("model", "recipe", "sweep"))
    if given.get("init_from") or not all(isinstance(x, dict) for x in (model, recipe, sweep)):
        return given
    if model.get("server"):
        given = merge({"recipe": {"steps": 0}}, given)
    levels = sweep.get("recipe.steps", [given.get("recipe", {}).get("steps")])
    # Snakemake's --config leaves a number as text.
    untrained = [str(steps) == "0" for steps in levels] if isinstance(levels, list | tuple) else []
    if not any(untrained):
        return given
    given = merge({"decoding": DECODING}, given)
    grid = given.get("encodings", {"T": FORMATS})
    if all(untrained) and isinstance(grid, dict) and not (grid.get("names") or grid.get("include")):
        given["encodings"] = LEVELS | grid
    return given
