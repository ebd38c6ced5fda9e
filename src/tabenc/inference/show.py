"""What a model is given for one question, spelt out."""

from typing import Any

from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.encoding.coordinates import Coordinates, Role
from tabenc.encoding.grid import Encoding
from tabenc.encoding.masks import allowed
from tabenc.encoding.relations import relation
from tabenc.tokens.reader import Reader

MOST_TOKENS = 4096  # the pairs grow as its square
MOST_DRAWN = 120


def given(encoding: Encoding, table: Table, question: str, tokenizer: str) -> dict[str, Any]:
    reader = Reader.load(encoding, Model(tokenizer=tokenizer, max_tokens=MOST_TOKENS))
    read = reader.input(Example("shown", table, question, []))
    if read.dropped_rows:
        raise TabencError(
            f"the input has {read.full_length:,} tokens, and at most {MOST_TOKENS:,} are shown; "
            "use fewer rows"
        )
    input_ids, position, *planes = read.tokens
    coordinates = Coordinates(*planes)
    return {
        "encoding": str(encoding),
        "input_ids": input_ids.tolist(),
        "tokens": [reader.tokenizer.token(token_id) for token_id in input_ids.tolist()],
        "segment": coordinates.in_table.astype(int).tolist(),
        "row": coordinates.row.tolist(),
        "col": coordinates.col.tolist(),
        "position": position.tolist(),
        "role": [Role(role).name.lower() for role in coordinates.role],
        "allowed": allowed(encoding.M, *coordinates.pairs()).astype(int).tolist(),
        "relations": relation(*coordinates.pairs()).tolist(),
    }


def as_text(shown: dict[str, Any]) -> str:
    """A line for each token. In a short input it ends with the keys that the token attends to."""
    count, width = len(shown["tokens"]), max(5, *map(len, shown["tokens"]))
    line = "{:{width}}  {:>6}  {:6}  {:>7}  {:>3}  {:>3}  {:>8}  {}"
    keys = ("tokens", "input_ids", "role", "segment", "row", "col", "position")
    drawn = count <= MOST_DRAWN
    legend = "attends to (relation, in hex)" if drawn else ""
    rows: list[Any] = [("token", "id", *keys[2:], legend)]
    for i in range(count):
        pairs = zip(shown["allowed"][i], shown["relations"][i], strict=True) if drawn else ()
        picture = "".join(f"{kind:x}" if seen else "." for seen, kind in pairs)
        rows.append((*(shown[key][i] for key in keys), picture))
    density = sum(map(sum, shown["allowed"])) / count**2
    summary = f"{shown['encoding']}: {count} tokens; the mask allows {density:.1%} of the pairs"
    return "\n".join([*(line.format(*row, width=width).rstrip() for row in rows), summary])
