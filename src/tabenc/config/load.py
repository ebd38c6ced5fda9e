"""Read a study's config as Snakemake does, for the commands that run without it."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from tabenc.core.errors import TabencError

DEFAULT = Path("config.yaml")


class _Loader(yaml.SafeLoader):
    """A YAML loader that refuses repeated keys.

    The usual one keeps the last of two equal keys, which would silently drop an experiment.
    """

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen: Counter[str] = Counter()
        for key, _ in node.value if not getattr(node, "checked", False) else ():
            seen[str(key.value)] += 1
            if seen[str(key.value)] > 1:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value!r} is given twice", key.start_mark
                )
        return super().construct_mapping(node, deep)

    def flatten_mapping(self, node: Any) -> None:
        super().flatten_mapping(node)
        node.checked = True  # it now holds the keys that `<<` brought in, which may be overridden


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise TabencError(f"{path}: no such file; name the study's config with --configfile")
    try:
        with path.open("rb") as file:
            config = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise TabencError(f"{path}: {error}") from None
    if not isinstance(config, dict):
        raise TabencError(f"{path} must hold keys and values, starting with `experiments:`")
    # Snakemake tries JSON first, which reads 2e-3 as a number where YAML reads text.
    with suppress(ValueError):
        return json.loads(path.read_text(encoding="utf-8"))
    return config


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        deeper = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if deeper else value
    return merged


def nested(keys: str, value: Any) -> dict[str, Any]:
    """`a.b` and 1 as {a: {b: 1}}."""
    key, _, rest = keys.partition(".")
    return {key: nested(rest, value) if rest else value}


def _as_snakemake_reads(text: str) -> Any:
    """A value of Snakemake's --config. Within a list or a mapping, every value stays text.

    A swept level names its runs' folder, so `2.0e-3` must not become `0.002`.
    """
    if not (text := text.strip("'\"")):
        return None
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    if text in ("True", "False"):
        return text == "True"
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return text


def override(
    config: dict[str, Any], settings: Sequence[str], parse: Callable[[str], Any] = yaml.safe_load
) -> dict[str, Any]:
    """Apply settings such as `recipe.steps=100` or `execution={threads: 2}`."""
    for setting in settings:
        keys, equals, text = setting.partition("=")
        if not equals:
            raise TabencError(f"{setting!r}: write a setting as key=value")
        try:
            change = parse(text)
        except yaml.YAMLError:
            raise TabencError(f"{setting!r}: the value is not YAML; quote it") from None
        config = merge(config, nested(keys, change))
    return config


def read_config(files: Sequence[Path], settings: Sequence[str] = ()) -> dict[str, Any]:
    """The config that Snakemake makes of `--configfile FILES --config SETTINGS`."""
    config: dict[str, Any] = {}
    for path in files or [DEFAULT]:
        config = merge(config, read_yaml(path))
    return override(config, settings, _as_snakemake_reads)
