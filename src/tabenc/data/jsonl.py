"""Files of one JSON object a line, gzipped or not."""

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.files import atomic
from tabenc.core.table import MAX_BYTES

FORMAT = 1  # of EXAMPLES and PREDICTIONS; a line without "format" has this one

# A number is read as the text that it was typed as: 1.50 and 20-digit codes do not change.
# pandas and Python write NaN for a missing value.
decode = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda text: None if text == "NaN" else text
).decode
_AS_LINES = (
    "Write each object on a line of its own, with no comma after it and no list around them, as "
    'pandas does with to_json(orient="records", lines=True)'
)


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered from 1."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as handle:
            for number, line in enumerate(iter(partial(handle.readline, MAX_BYTES + 1), ""), 1):
                if len(line) > MAX_BYTES:
                    raise TabencError(
                        f"{path}, line {number}: over the limit of {MAX_BYTES // 10**6} MB for a "
                        "line; write one example on each line, with a smaller table"
                    )
                if not line.isspace():
                    yield number, line
    except UnicodeDecodeError:
        raise TabencError(
            f"{path}: not UTF-8 text; save it as UTF-8, or end its name in .gz if it is gzipped. "
            "Unpack any other archive, and save any other workbook as .xlsx"
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TabencError(f"{path}: not a whole gzip file ({error}); make it again") from None
    except OSError as error:
        raise TabencError(f"{path}: {error.strerror}; check the path") from None


def parse(line: str, place: str) -> dict[str, Any]:
    try:
        record = decode(line)
    except json.JSONDecodeError as error:
        raise TabencError(f"{place}: {_mistake_in_line(error)}") from None
    except RecursionError:
        raise TabencError(f"{place}: the JSON is nested too deeply") from None
    if isinstance(record, list) and record and isinstance(record[0], dict):
        raise TabencError(f"{place}: one JSON list holds the objects. {_AS_LINES}")
    if not isinstance(record, dict):
        raise TabencError(f"{place}: not a JSON object; write one {{...}} on each line")
    require_unicode(line, record, place)
    return record


def _mistake_in_line(error: json.JSONDecodeError) -> str:
    line, rest = error.doc.strip(), error.doc[error.pos :].strip()
    if not rest and line[-1] in "[{,":
        return f"the JSON goes on in the next line, as in an indented file. {_AS_LINES}"
    if has_another_value(error) and line[0] in "[{":
        return f"more follows the object, at column {error.pos + 1}. {_AS_LINES}"
    if line[0] not in "[{":
        return (
            f"{line[:30]!r} begins no JSON object; write one {{...}} on each line. "
            "A sheet of questions must be named .csv, .tsv, .xlsx or .parquet"
        )
    return mistake(error)


def has_another_value(error: json.JSONDecodeError) -> bool:
    """Whether the text was whole and valid up to the error."""
    return error.msg == "Extra data"


def mistake(error: json.JSONDecodeError) -> str:
    """The cause of an error, in plainer words than Python's where it is a common one."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    if not before and not rest:
        cause = "it is empty"
    elif rest.startswith(("//", "/*", "#", "```")):
        cause = "remove the comment, or Markdown's fence"
    elif not rest or error.msg.startswith("Unterminated") or error.doc[error.pos] == "\n":
        cause = "it ends too soon: it was cut short, or a line break splits it"
    elif rest.startswith(("'", "None", "True", "False")):
        cause = 'it is written as Python prints it; JSON has "double quotes", null, true and false'
    elif re.match(r",\s*[]}]", before[-1:] + rest[:1]) or re.match(r",\s*[]}]", rest):
        cause = "remove the comma before the closing bracket"
    else:
        cause = error.msg.removesuffix(" at")
    return f"not valid JSON{f' at column {error.colno}' if rest else ''} ({cause})"


def require_unicode(text: str, value: Any, place: object) -> None:
    """Refuse half of a surrogate pair, which JSON can spell but no tokenizer or file accepts."""
    if "\\ud" not in text and "\\uD" not in text:
        return
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise TabencError(f"{place}: a \\u escape is half of a surrogate pair; remove it") from None


def records(path: Path, keys: tuple[str, ...]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each line's place and object. It has `keys`, and an id that no other line has."""
    seen: dict[str, int] = {}
    for number, line in lines(path):
        place = f"{path}, line {number}"
        record = parse(line, place)
        if record.get("format", str(FORMAT)) != str(FORMAT):
            raise TabencError(
                f"{place}: format is {record['format']!r}, and this tabenc reads format {FORMAT}"
            )
        for key in keys:
            if key not in record:
                raise TabencError(
                    f"{place}: no {key!r}; each line needs {', '.join(keys)}, and this one has "
                    f"{', '.join(record) or 'nothing':.100}"
                )
        name = record["id"]
        if isinstance(name, dict | list):
            raise TabencError(f"{place}: id holds several values, as a column does. {_AS_LINES}")
        if not isinstance(name, str) or not name:
            raise TabencError(f"{place}: id must be text or a number, and not empty")
        if seen.setdefault(name, number) != number:
            raise TabencError(
                f"{place}: id {name!r} is also on line {seen[name]}; give each line its own"
            )
        yield place, record
    if not seen:
        raise TabencError(f"{path}: the file is empty; each line needs {', '.join(keys)}")


def texts(record: dict[str, Any], key: str, place: str) -> list[str]:
    values = record[key]
    if type(values) is not list or not set(map(type, values)) <= {str}:
        raise TabencError(f'{place}: {key} must be a list of texts or numbers, like ["Paris"]')
    return values


def write(path: Path, objects: Iterable[dict[str, Any]]) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with atomic(path) as scratch, scratch.open("wb") as raw:
        # With no name or time in the gzip header, equal content gives equal bytes.
        zipped = path.suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 3, raw, mtime=0) if zipped else nullcontext(raw) as handle:
            for record in objects:
                handle.write(f"{encode(record)}\n".encode())
