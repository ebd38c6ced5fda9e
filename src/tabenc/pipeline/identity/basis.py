"""A result's basis: the settings and the code that it is made with."""

from collections.abc import Iterator
from typing import Any, TypedDict

NEW = "not made yet"
# Settings that came after the first release, each with the value that keeps its behaviour.
LATER_SOURCE = {"lookups": None, "comparisons": None, "max_cells": None, "decoys": False}
LATER_RECIPE = {
    **{"decay_steps": None, "adam_beta2": 0.999, "stop_at": None},
    **{"supervision": "answers", "cut_to_rows": None},
}
LATER_PROMPT = {"shots": 0, "reasoning": False}
LATER_MODEL = {
    **{"lora": None, "prefix": "bidirectional", "prompt": {"text": None, "chat": False}},
    **{"answer": "generate", "vocabulary_size": 4000, "bias_scale": 1, "server": None},
}
TOKENIZER_CONFIG = "tokenizer_config"  # among a model's settings: the checksum of its chat template


class Basis(TypedDict):
    settings: dict[str, Any]  # a user's file or folder is here as its checksum
    code: dict[str, str]  # fingerprints, as `code.of_stages` and the extensions give them


def without_later(settings: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """The settings, less those of `later` that change nothing, so that old runs keep their keys."""
    return {key: value for key, value in settings.items() if (key, value) not in later.items()}


def without_origin(source: dict[str, Any]) -> dict[str, Any]:
    """A source's settings, less its file or archive: a run knows its examples by their checksum."""
    return {key: value for key, value in source.items() if key not in ("file", "archive")}


def made_from(record: dict[str, Any], basis: Basis) -> bool:
    """Whether a run has that basis, or had it before `tabenc accept`."""
    if record["basis"]["settings"] != basis["settings"]:
        return False
    return any(one["code"] == basis["code"] for one in [record["basis"], *record["accepted"]])


def stale_reason(old: Basis | None, new: Basis) -> str | None:
    """Why what was made from `old` is out of date, or None if it is current."""
    if old is None:
        return NEW
    if old == new:
        return None
    reasons = list(_differences(old["settings"], new["settings"]))
    if edited := edited_files(old, new):
        reasons.append(f"the code of {first_few(edited)} was edited")
    return "; ".join(reasons)


def edited_files(old: Basis, new: Basis) -> list[str]:
    """The modules, and the items of extensions, whose code differs."""
    return sorted({path for path, _ in old["code"].items() ^ new["code"].items()})


def first_few(names: list[str]) -> str:
    """As in `a, b, c and 4 more`."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            if name not in old or name not in new:
                yield f"{key}{name} was {'added' if name in new else 'removed'}"
            else:
                yield from _differences(old[name], new[name], f"{key}{name}.")
    elif old != new:
        short = max(len(str(old)), len(str(new))) < 40
        yield f"{key[:-1]} changed" + (f" from {old} to {new}" if short else "")
