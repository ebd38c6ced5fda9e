"""A sheet's cell as the text that it shows: 007, 1,200, 12.5%, 26:30:00."""

import re
from datetime import datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from openpyxl.utils.datetime import to_excel

from tabenc.data.tables.cells import text_of
from tabenc.data.tables.number_formats import formatted

_CLOCK = re.compile(r"(?i)\[?h+]?|\[?m+]?|\[?s+]?|\.0+|AM/PM")


def shown(cell: Any, path: Path) -> tuple[str, bool]:
    """The cell's text, and whether its format hides part of its value."""
    value = cell.value
    if isinstance(value, str):  # XLSX writes a control character as in _x000D_
        text = re.sub(r"_x(00[01][0-9A-Fa-f])_", lambda found: chr(int(found[1], 16)), value)
        return re.sub(r"\r\n?", "\n", text), False
    code = cell.number_format or ""
    if isinstance(value, time | timedelta):
        return _as_time(value, code) or (text_of(value, path), False)
    if isinstance(value, datetime) and ":" in code and _clock_code(code):
        # openpyxl makes a date of a duration that is negative, or a day or more.
        days = to_excel(value, cell.parent.parent.epoch)
        value = timedelta(seconds=round(days * 86400, 3)) if abs(days) < 365 else value
    if type(value) not in (int, float):
        return text_of(value, path), False
    digits = str(value) if type(value) is int else f"{value:.15g}"  # a spreadsheet's precision
    return formatted(Decimal(digits), code) or (digits, False)


def _clock_code(code: str) -> str | None:
    """The format's first section, if it is one such as `h:mm` or `[h]:mm:ss`."""
    code = re.sub(r"\[\$[^]]*]|\\", "", code.partition(";")[0])
    return code if _CLOCK.search(code) and not _CLOCK.sub("", code).strip(": .") else None


def _as_time(value: time | timedelta, number_format: str) -> tuple[str, bool] | None:
    """A time or a duration, and whether part of it is hidden. None for any other format."""
    if not (code := _clock_code(number_format)):
        return None
    if isinstance(value, time):
        value = timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
    places = len(found[1]) if (found := re.search(r"\.(0+)", code)) else 0
    seconds, fraction = divmod(round(abs(value.total_seconds()) * 10**places), 10**places)
    seen = [timedelta(seconds=fraction / 10**places)]

    def part(found: re.Match[str]) -> str:
        name = found[0].lower()
        if name == "am/pm":
            return "AM" if seconds % 86400 < 43200 else "PM"
        if name.startswith("."):
            return f".{fraction:0{places}}"
        unit, most = {"h": (3600, 24), "m": (60, 60), "s": (1, 60)}[name.strip("[]")[0]]
        count = seconds // unit if "[" in name else seconds // unit % most
        seen.append(timedelta(seconds=count * unit))
        count = (count - 1) % 12 + 1 if unit == 3600 and "am/pm" in code.lower() else count
        return str(count).zfill(len(name.strip("[]")))

    text = "-" * (value < timedelta()) + _CLOCK.sub(part, code)
    return text, sum(seen, timedelta()) != abs(value)
