"""The results of `tabenc selftest` for each kind of GPU ("card").

They are kept in the user's cache, and all of the user's studies share them.
"""

import os
from functools import cache
from importlib.metadata import distributions, version
from pathlib import Path
from typing import Any, Literal

from tabenc.core.files import DamagedError, digest, read_json, sha256, write_json

FORMAT = 1
FastPath = Literal["graphs", "compiler", "sparse", "sparse when short"]
Card = dict[str, Any]  # its `name`, `fast_paths` and `pace`
# A record that an earlier release wrote has these keys in its `pace`.
OLD_PACE_KEYS = {
    "a_pass": "seconds_per_pass",
    "a_token": "seconds_per_token",
    "a_biased_pair": "seconds_per_biased_pair",
}


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tabenc/cards")


def _file(name: str) -> Path:
    """The path of a card's record, which depends on torch, Triton and the fast paths' code.

    A self-test that passed with other versions of those says nothing about the present ones.
    """
    libraries = [version("torch"), *{one.version for one in distributions(name="triton")}]
    return _folder() / f"{digest([FORMAT, name, libraries, _fast_code()])}.json"


@cache
def _fast_code() -> list[str]:
    package = Path(__file__).parents[1]
    files = [package / "training/cuda_graphs.py", *sorted(package.glob("attention/triton/*.py"))]
    return list(map(sha256, files))


def _read(path: Path) -> Card:
    try:
        card = read_json(path)
    except (OSError, DamagedError):
        return {}
    if pace := card.get("pace"):
        card["pace"] = {OLD_PACE_KEYS.get(key, key): value for key, value in pace.items()}
    return card


def tested(name: str) -> Card:
    """The record of that kind of card, which is empty if it has had no self-test."""
    return _read(_file(name))


def last_tested() -> Card:
    """The record of the latest self-test on any GPU, or an empty one."""
    records = map(_read, _folder().glob("[!.]*.json"))
    usable = (record for record in records if record.get("format") == FORMAT)
    return max(usable, key=lambda record: record["time"], default={})


def has_passed(name: str, path: FastPath) -> bool:
    return tested(name).get("fast_paths", {}).get(path, False)


def remember(name: str, fast_paths: dict[str, bool], pace: Card | None, time: float) -> None:
    """Add to the card's record. What this self-test left out stays as it was."""
    old = tested(name)
    record = {
        "format": FORMAT,
        "name": name,
        "time": time,
        "fast_paths": old.get("fast_paths", {}) | fast_paths,
        "pace": pace or old.get("pace"),
    }
    write_json(_file(name), record)
