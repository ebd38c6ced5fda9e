"""What a model is given for one question, spelt out."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tabenc.config import zero_shot
from tabenc.config.load import merge, override
from tabenc.config.run import LEARNT, WORDS, Model
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.core.hub import CONFIG, DECODERS, locate
from tabenc.core.table import Example
from tabenc.encoding.coordinates import Role
from tabenc.encoding.grid import Encoding
from tabenc.encoding.masks import allowed
from tabenc.inference.requests import Requests
from tabenc.tokens.reader import Reader

# The longest input that is shown, since the output grows with the square of the length.
MOST_TOKENS = 4096
MOST_DRAWN = 120
logger = logging.getLogger(__name__)


def given(
    encoding: Encoding, example: Example, tokenizer: str, settings: Sequence[str] = ()
) -> dict[str, Any]:
    """The tokens, coordinates, mask and relations that a model is given for this question.

    `settings` are written as in `model.prefix=causal`.
    """
    source = _Source.of(tokenizer, [*settings, f"model.max_tokens={MOST_TOKENS}"])
    if source.settings.server:
        raise TabencError("only the server knows a served model's tokens; add --text")
    reader = source.reader(encoding)
    read = reader.input(example)
    reader.warn_of_unknown([example], "the table")
    if read.dropped_rows:
        raise TabencError(
            f"the input has {read.full_length:,} tokens, and at most "
            f"{reader.settings.max_tokens:,} are shown; use fewer rows"
        )
    (input_ids, position), coordinates = read.tokens[:2], read.coordinates
    seen = allowed(encoding.M, *coordinates.pairs())
    return {
        "encoding": str(encoding),
        "input_ids": input_ids.tolist(),
        "tokens": [reader.tokenizer.token(token_id) for token_id in input_ids.tolist()],
        "segment": coordinates.in_table.astype(int).tolist(),
        "row": coordinates.row.tolist(),
        "col": coordinates.col.tolist(),
        "position": position.tolist(),
        "role": [Role(role).name.lower() for role in coordinates.role],
        "allowed": (np.tril(seen) if reader.settings.prefix == "causal" else seen)
        .astype(int)
        .tolist(),
        "relations": encoding.relations.number(*coordinates.pairs()).tolist(),
    }


def prompt(
    encoding: Encoding, example: Example, tokenizer: str, settings: Sequence[str] = ()
) -> str:
    """The text that a model is given, with its special tokens, or the messages of a served one."""
    source = _Source.of(tokenizer, settings)
    if source.settings.server:
        requests = Requests(source.settings, encoding.T, ())
        requests.shots = source.config.get("shots", ())
        messages = requests.of(example)["messages"]
        return "\n".join(f"[{one['role']}]\n{one['content']}" for one in messages)
    reader = source.reader(encoding)
    read = reader.input(example)
    if read.dropped_rows:
        logger.warning(f"the last {read.dropped_rows:,} rows are dropped to fit max_tokens")
    return reader.tokenizer.backend.decode(read.tokens[0].tolist(), skip_special_tokens=False)


class _Source(NamedTuple):
    """The backbone, tokenizer or run's model that the user has named, with the changes to it."""

    name: str
    config: dict[str, Any]
    settings: Model
    zero_shot: bool

    @classmethod
    def of(cls, name: str, changes: Sequence[str]) -> "_Source":
        if name in LEARNT:
            raise TabencError(
                f"the tokenizer {name} is learnt in training; name a run's model/ folder"
            )
        asked = override({"model": {}}, changes)
        served = isinstance(asked["model"], dict) and "server" in asked["model"]
        untrained = asked.pop("recipe") == {"steps": 0} if "recipe" in asked else None
        if len(asked) > 1 or untrained is False:
            raise TabencError(
                "--set takes recipe.steps=0, and settings such as model.prefix=causal"
            )
        config: dict[str, Any] = {}
        with suppress(TabencError):
            config = {} if name == WORDS or served else read_json(locate(name, CONFIG))
        given = {} if served else config.get("settings") or {"backbone": name, "tokenizer": name}
        given = merge(zero_shot.MODEL if untrained or served else {}, given)
        settings = Model.check(override({"model": given}, changes)["model"], "model")
        if settings.prompt.shots and "settings" not in config:
            raise TabencError(
                "shots are drawn in a study; name a run's model/ folder as --tokenizer"
            )
        return cls(name, config, settings, bool(untrained))

    def reader(self, encoding: Encoding) -> Reader:
        kind = self.config.get("model_type")
        if kind == "tabenc":
            return Reader.saved(Path(self.name), encoding, self.settings, self.config.get("frame"))
        return Reader.load(encoding, self.settings, kind in DECODERS, zero_shot=self.zero_shot)


def as_text(shown: dict[str, Any]) -> str:
    """A line for each token. In a short input it ends with the keys that the token attends to."""
    count, width = len(shown["tokens"]), max(5, *map(len, shown["tokens"]))
    line = "{:{width}}  {:>6}  {:6}  {:>7}  {:>3}  {:>3}  {:>8}  {}"
    keys = ("tokens", "input_ids", "role", "segment", "row", "col", "position")
    drawn = count <= MOST_DRAWN
    # One digit for each pair if that will do, or else two and a space.
    form = "{:>1}" if max(map(max, shown["relations"])) < 16 else "{:>2} "
    legend = "attends to (relation, in hex)" if drawn else ""
    rows: list[Any] = [("token", "id", *keys[2:], legend)]
    for i in range(count):
        pairs = zip(shown["allowed"][i], shown["relations"][i], strict=True) if drawn else ()
        picture = "".join(form.format(f"{kind:x}" if seen else ".") for seen, kind in pairs)
        rows.append((*(shown[key][i] for key in keys), picture))
    density = sum(map(sum, shown["allowed"])) / count**2
    summary = f"{shown['encoding']}: {count} tokens; the mask allows {density:.1%} of the pairs"
    return "\n".join([*(line.format(*row, width=width).rstrip() for row in rows), summary])
