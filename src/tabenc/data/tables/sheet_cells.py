"""A sheet's cell as the text that it shows: 007, 1,200, 12.5%, 26:30:00."""

import re
from datetime import time, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from pathlib import Path
from typing import Any

from tabenc.data.tables.cells import text_of

_CLOCK = re.compile(r"(?i)\[?h+]?|\[?m+]?|\[?s+]?|\.0+|AM/PM")
_LITERAL = r'(?:"[^"]*"|\\.|[$€£¥% ])*'
_FORMAT = re.compile(rf"({_LITERAL})([#,]*0+|[#,]+)(?:\.(0*)(#*))?({_LITERAL})")


def shown(cell: Any, path: Path) -> str:
    value = cell.value
    if isinstance(value, str):  # XLSX writes a control character as in _x000D_
        text = re.sub(r"_x(00[01][0-9A-Fa-f])_", lambda found: chr(int(found[1], 16)), value)
        return re.sub(r"\r\n?", "\n", text)
    if isinstance(value, time | timedelta):
        return _on_the_clock(value, cell.number_format or "") or text_of(value, path)
    if type(value) not in (int, float):
        return text_of(value, path)
    digits = str(value) if type(value) is int else f"{value:.15g}"  # a spreadsheet's precision
    # Only the format of positive numbers, without its colours and padding.
    code = re.sub(r"\[\$([^]-]*)[^]]*]", r'"\1"', (cell.number_format or "").partition(";")[0])
    match = _FORMAT.fullmatch(re.sub(r"[_*].|\[[^]]*]", "", code))
    if not match or match[2].endswith(",") or not Decimal(digits).is_finite():
        return digits
    prefix, whole, fixed, optional, suffix = match.groups("")
    percent = "%" in re.sub(r'"[^"]*"|\\.', "", prefix + suffix)
    with localcontext(rounding=ROUND_HALF_UP):
        number = abs(Decimal(digits)) * (100 if percent else 1)
        text = f"{number:{',' if ',' in whole else ''}.{len(fixed + optional)}f}"
    integer, _, decimals = text.partition(".")
    decimals = decimals.rstrip("0").ljust(len(fixed), "0")
    text = integer.zfill(whole.count("0")) + (f".{decimals}" if decimals else "")
    return ("-" if value < 0 else "") + re.sub(r'["\\]', "", prefix + text + suffix).strip()


def _on_the_clock(value: time | timedelta, code: str) -> str | None:
    """A time or a duration in a format such as `h:mm` or `[h]:mm:ss`. None for any other format."""
    code = re.sub(r"\[\$[^]]*]|\\", "", code.partition(";")[0])
    if not _CLOCK.search(code) or _CLOCK.sub("", code).strip(": ."):
        return None
    if isinstance(value, time):
        value = timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
    places = len(found[1]) if (found := re.search(r"\.(0+)", code)) else 0
    seconds, fraction = divmod(round(abs(value.total_seconds()) * 10**places), 10**places)

    def part(found: re.Match[str]) -> str:
        name = found[0].lower()
        if name == "am/pm":
            return "AM" if seconds % 86400 < 43200 else "PM"
        if name.startswith("."):
            return f".{fraction:0{places}}"
        unit, most = {"h": (3600, 24), "m": (60, 60), "s": (1, 60)}[name.strip("[]")[0]]
        count = seconds // unit if "[" in name else seconds // unit % most
        count = (count - 1) % 12 + 1 if unit == 3600 and "am/pm" in code.lower() else count
        return str(count).zfill(len(name.strip("[]")))

    return "-" * (value < timedelta()) + _CLOCK.sub(part, code)
