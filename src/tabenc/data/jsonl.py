"""Files of one JSON object a line, gzipped or not."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.files import atomic

FORMAT = 1  # of EXAMPLES and PREDICTIONS; a line without "format" has this one

# A number is read as the text that it was typed as: 1.50 and 20-digit codes do not change.
# pandas and Python write NaN for a missing value.
decode = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda text: None if text == "NaN" else text
).decode


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered from 1."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as handle:
            yield from ((number, line) for number, line in enumerate(handle, 1) if line.strip())
    except UnicodeDecodeError:
        raise TabencError(
            f"{path}: not UTF-8 text; save it as UTF-8, or end its name in .gz if it is gzipped"
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TabencError(f"{path}: not a whole gzip file ({error}); make it again") from None
    except OSError as error:
        raise TabencError(f"{path}: {error.strerror}; check the path") from None


def parse(line: str, place: str) -> dict[str, Any]:
    try:
        record = decode(line)
    except json.JSONDecodeError as error:
        raise TabencError(
            f"{place}: not valid JSON ({error.msg}, column {error.pos + 1}); "
            "write one whole JSON object on each line"
        ) from None
    except RecursionError:
        raise TabencError(f"{place}: the JSON is nested too deeply") from None
    if not isinstance(record, dict):
        raise TabencError(f"{place}: not a JSON object; write one {{...}} on each line")
    require_unicode(line, record, place)
    return record


def require_unicode(text: str, value: Any, place: object) -> None:
    """JSON can spell half a character, which no tokenizer or file then takes."""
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
                raise TabencError(f"{place}: no {key!r}; each line needs {', '.join(keys)}")
        name = record["id"]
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
