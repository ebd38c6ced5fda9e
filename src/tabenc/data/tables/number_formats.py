"""A number as its cell's format shows it: 007, 1,200, 12.5%, $3.50.

Only digits with text around them are understood. A scaling comma, a fraction or an exponent is
not, and neither is a format that hides the number. A negative number always has its minus sign.
"""

import operator
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|\[[^]]*]|[\\_*].|.', re.DOTALL)
_LITERAL = r'(?:"[^"]*"|\\.|[$€£¥% ])*'
_DIGITS = re.compile(rf"({_LITERAL})([#,]*0+|[#,]*#)(?:\.(0*)(#*))?({_LITERAL})")
_CONDITION = re.compile(r"\[(<=|>=|<>|[<>=]) *([+-]?(?:\d+\.?\d*|\.\d+))]")
_SIGNS = {quote.format(sign) for sign in "-−()▲△▼" for quote in ("{}", "\\{}", '"{}"')}
_COMPARISONS = {
    **{"<": operator.lt, "<=": operator.le, "=": operator.eq},
    **{">": operator.gt, ">=": operator.ge, "<>": operator.ne},
}


class Pattern(NamedTuple):
    prefix: str
    suffix: str
    scale: int  # 100 for a percentage
    grouping: str
    fewest_digits: int  # before the point
    fewest_decimals: int
    most_decimals: int


class Section(NamedTuple):
    condition: tuple[str, Decimal] | None
    pattern: Pattern | None  # None if it is not understood


def formatted(number: Decimal, code: str) -> tuple[str, bool] | None:
    """The text, and whether it is rounded. None if the format is not understood."""
    pattern = _pattern_for(number, _sections(code)) if number.is_finite() else None
    if pattern is None:
        return None
    with localcontext(rounding=ROUND_HALF_UP, prec=400):  # more digits than any float has
        exact = abs(number) * pattern.scale
        rounded = round(exact, pattern.most_decimals)
    integer, _, decimals = f"{rounded:{pattern.grouping}f}".partition(".")
    decimals = decimals.rstrip("0").ljust(pattern.fewest_decimals, "0")
    digits = integer.zfill(pattern.fewest_digits) + (f".{decimals}" if decimals else "")
    sign = "-" if number < 0 and rounded else ""
    return sign + (pattern.prefix + digits + pattern.suffix).strip(), rounded != exact


def _pattern_for(number: Decimal, sections: list[Section]) -> Pattern | None:
    """The pattern of the format's section that applies to this number."""
    if not any(section.condition for section in sections):
        # The section for zero is usually a dash, so zero is read with the first section, like the
        # rest of its column.
        first = sections[0].pattern
        return first and (sections[1].pattern if number < 0 and sections[1:] else first)
    # Programs differ on a section that has no condition, unless it is the last.
    if not all(one.pattern for one in sections) or not all(one.condition for one in sections[:-1]):
        return None
    for condition, pattern in sections:
        if condition is None or _COMPARISONS[condition[0]](number, condition[1]):
            return pattern
    return None


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[Section]:
    """The format's sections for numbers. A fourth is for text, as is a last one with an @."""
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    if "@" in parts[-1] and len(parts) > 1:
        parts.pop()
    conditions = [[one for one in part if re.match(r"\[[<>=]", one)] for part in parts]
    sections = []
    for index, (tokens, own) in enumerate(zip(parts[:3], conditions, strict=False)):
        found = _CONDITION.fullmatch("".join(own))
        if own and not found:
            return [Section(None, None)]
        if index or own:  # where negative numbers may go, whose sign is written in one way
            tokens = [token for token in tokens if token not in _SIGNS]
            tokens = [re.sub('^"[-−]', '"', token) for token in tokens]  # as in "-$"
        sections.append(Section((found[1], Decimal(found[2])) if found else None, _pattern(tokens)))
    return sections


def _pattern(tokens: list[str]) -> Pattern | None:
    # A currency in brackets is text. Other brackets hold colours, and _ and * are padding.
    tokens = [re.sub(r"^\[\$([^]-]*).*", r'"\1"', token) for token in tokens]
    match = _DIGITS.fullmatch("".join(token for token in tokens if token[0] not in "[_*"))
    if not match or tokens.count("%") > 1:
        return None
    prefix, whole, fixed, optional, suffix = match.groups("")
    return Pattern(
        prefix=re.sub(r'["\\]', "", prefix),
        suffix=re.sub(r'["\\]', "", suffix),
        scale=100 if "%" in tokens else 1,
        grouping="," if "," in whole else "",
        fewest_digits=whole.count("0"),
        fewest_decimals=len(fixed),
        most_decimals=len(fixed + optional),
    )
