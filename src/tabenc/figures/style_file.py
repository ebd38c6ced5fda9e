"""Read a user's matplotlib style file strictly, and without running anything in it.

Matplotlib's own reader only logs a bad line. A start imports this, so it stays light.
"""

import ast
import re
from difflib import get_close_matches
from pathlib import Path

from tabenc.core.errors import TabencError

Settings = dict[str, str]  # each value as the file spells it, by matplotlib's key

# The keys that restyle a figure. The others would set its size or layout, make a line mean
# something else, read a name as LaTeX, load a module, or concern what no figure here has.
USED = re.compile(
    r"font\..*|text\.color|image\.cmap|(pdf|svg)\.fonttype"
    r"|(figure|savefig)\.(facecolor|edgecolor)|savefig\.transparent"
    r"|(axes(?!\.formatter\.use_mathtext)|[xy]tick|grid|legend|patch|hatch)\..*"
    r"|lines\.(linewidth|markersize|markeredgewidth|.*style(?<!linestyle)|.*_pattern)"
)
LINE = re.compile(r'(?P<text>(?:[^"#]|"[^"]*")*)(?:#.*)?')  # a # in double quotes is no comment
# What a cycle may be made of, beside the name `cycler`.
IN_A_CYCLE = (ast.Expression, ast.Call, ast.keyword, ast.BinOp, ast.Add, ast.Mult, ast.Load)
LITERALS = (ast.Constant, ast.List, ast.Tuple)


def read(path: Path | None) -> Settings:
    """The file's settings, or none without a file. Raises on a mistake, and names its line."""
    if path is None:
        return {}
    if not path.is_file():
        raise TabencError(
            f"analysis.style: {path}: no such file; paths start at the folder you run in"
        )
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise TabencError(
            f"analysis.style: {path} cannot be read as UTF-8 text ({error})"
        ) from None
    settings: Settings = {}
    for number, line in enumerate(lines, 1):
        try:
            if setting := _setting(line):
                key, value = setting
                if settings.setdefault(key, value) != value:
                    raise ValueError(f"{key} is given twice")
        except ValueError as error:
            raise TabencError(f"analysis.style: {path}, line {number}: {error}") from None
    return settings


def _setting(line: str) -> tuple[str, str] | None:
    """The line's key and its checked value, or None for a blank line or a comment."""
    import matplotlib

    if not (match := LINE.fullmatch(line)):
        raise ValueError("a double quote is not closed")
    key, colon, value = (part.strip() for part in match["text"].partition(":"))
    if not (key or colon):
        return None
    if not colon:
        raise ValueError("write a setting as in `font.size: 9`")
    if key not in matplotlib.RcParams.validate:
        close = get_close_matches(key, matplotlib.RcParams.validate, n=1)
        raise ValueError(
            f"matplotlib has no setting {key!r}"
            + "".join(f"; did you mean {one!r}?" for one in close)
        )
    if value.startswith('"') and value.endswith('"'):
        value = value[1:-1]
    if USED.fullmatch(key):
        try:
            _check(key, value)
        except (ValueError, TypeError) as error:
            hint = ". A # starts a comment, so write a colour without it" * ("#" in line)
            raise ValueError(f"{key}: {error}{hint}") from None
    return key, value


def _check(key: str, value: str) -> None:
    import matplotlib

    # Matplotlib 3.10 gives a cycle to `eval`.
    if key == "axes.prop_cycle" and not _is_a_plain_cycle(value):
        raise ValueError("write a cycle as in cycler(color=['0072B2', 'red'])")
    parsed = matplotlib.RcParams.validate[key](value)
    if key == "image.cmap" and value not in matplotlib.colormaps:
        raise ValueError(f"matplotlib has no colour map {value!r}")
    if key in ("font.size", "lines.linewidth", "lines.markersize") and not 0 < parsed <= 50:
        raise ValueError(f"give more than 0 and at most 50 points, not {value}")


def _is_a_plain_cycle(text: str) -> bool:
    try:
        nodes = ast.walk(ast.parse(text, mode="eval"))
    except SyntaxError:
        return False
    return all(
        node.id == "cycler"
        if isinstance(node, ast.Name)
        else isinstance(node, IN_A_CYCLE + LITERALS)
        for node in nodes
    )
