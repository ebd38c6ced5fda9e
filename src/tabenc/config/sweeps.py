"""The names of swept settings, and of the variants that their levels make."""

import json
import re
from typing import Any

from tabenc.core.files import digest

LONGEST_FOLDER_NAME = 255
LONGEST_LEVEL = 40  # a level is cut to this many characters if a folder's name would be too long


def variant_name(settings: dict[str, Any], longest_encoding: str) -> str:
    """The levels as one name, which fits a folder's name after that of any encoding."""
    parts = [slug(key, level) for key, level in settings.items()]
    name = "+".join(parts)
    fits = len(f"{longest_encoding}+{name}") <= LONGEST_FOLDER_NAME
    return name if fits else "+".join(map(_shortened, parts))


def factor(key: str) -> str:
    return key.rpartition(".")[2]


def as_text(level: Any) -> str:
    return level if isinstance(level, str) else json.dumps(level)


def slug(key: str, level: Any) -> str:
    return f"{factor(key)}={re.sub(r'[^A-Za-z0-9_.-]', '_', as_text(level))}"


def _shortened(slug: str) -> str:
    """The slug, with a long level replaced by its beginning and a hash of the whole."""
    factor, _, level = slug.partition("=")
    if len(level) <= LONGEST_LEVEL:
        return slug
    ending = f"-{digest(level)}"
    return f"{factor}={level[: LONGEST_LEVEL - len(ending)]}{ending}"
