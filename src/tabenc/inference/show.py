"""What a model is given for one question, spelt out."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tabenc.config.load import override
from tabenc.config.run import LEARNT, WORDS, Model
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json
from tabenc.core.hub import CONFIG, DECODERS, locate
from tabenc.core.table import Example, Table
from tabenc.encoding.coordinates import Role
from tabenc.encoding.grid import Encoding
from tabenc.encoding.masks import allowed
from tabenc.tokens.reader import Reader

# The longest input that is shown, since the output grows with the square of the length.
MOST_TOKENS = 4096
MOST_DRAWN = 120


def given(
    encoding: Encoding, table: Table, question: str, tokenizer: str, settings: Sequence[str] = ()
) -> dict[str, Any]:
    """The tokens, coordinates, mask and relations that a model is given for this question.

    `settings` are written as in `model.prefix=causal`.
    """
    reader = _reader(encoding, tokenizer, settings)
    read = reader.input(example := Example("shown", table, question, []))
    reader.warn_of_unknown([example], "the table")
    if read.dropped_rows:
        raise TabencError(
            f"the input has {read.full_length:,} tokens, and at most {MOST_TOKENS:,} are shown; "
            "use fewer rows"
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


def _reader(encoding: Encoding, name: str, changes: Sequence[str]) -> Reader:
    """The Reader of the named backbone, trained model or tokenizer."""
    if name in LEARNT:
        raise TabencError(f"the tokenizer {name} is learnt in training; name a run's model/ folder")
    config: dict[str, Any] = {}
    with suppress(TabencError):
        config = {} if name == WORDS else read_json(locate(name, CONFIG))
    given = config.get("settings") or {"backbone": name, "tokenizer": name}
    changed = override({"model": given}, [*changes, f"model.max_tokens={MOST_TOKENS}"])
    if len(changed) > 1:
        raise TabencError("--set takes the settings of a model, as in model.prefix=causal")
    settings = Model.check(changed["model"], "model")
    if config.get("model_type") == "tabenc":
        return Reader.saved(Path(name), encoding, settings, config.get("frame"))
    return Reader.load(encoding, settings, prompted=config.get("model_type") in DECODERS)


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
