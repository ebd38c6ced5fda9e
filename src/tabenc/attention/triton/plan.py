"""The description of a batch that the kernels read.

Its shapes are fixed, and no value is read back to the host.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tabenc.attention.split import CELL, GLOBAL, HEADER, Split, relation_table
from tabenc.attention.triton import ordering
from tabenc.encoding.coordinates import Coordinates

BLOCK = 128  # slots for each program that fills them
# The possible positions of another token relative to one's own, as (its zone, same row, same
# column).
BEARINGS = (
    (GLOBAL, 0, 0),
    (HEADER, 0, 0),
    (HEADER, 0, 1),
    (CELL, 0, 0),
    (CELL, 0, 1),
    (CELL, 1, 0),
    (CELL, 1, 1),
)


class Plan(NamedTuple):
    """For each part of a mask, the tokens in slots: hubs, then group after group, then padding.

    A slot's mark is what others ask of it, ready for use because it is read so often: its row
    (-1 if it is global), its column, and its role's two bits in a word of `_rules`.
    """

    slots: Tensor  # (parts, batch, 4, tokens): the token, its role, its group's start and its end
    marks: Tensor  # (parts, batch, tokens, 4)
    sizes: Tensor  # (batch, 2): hubs, and tokens without padding
    rules: Tensor  # (parts, 8, 8)


def plan_for(coordinates: Coordinates, split: Split) -> Plan:
    role, *_ = arrays = [array.contiguous() for array in coordinates]
    (batch, tokens), parts = role.shape, len(split.parts)
    hub_roles, by_column, rules = _constants(split, role.device)
    groups = rules.new_empty(parts, batch, tokens)
    shapes = (parts, batch, 4, tokens), (parts, batch, tokens, 4), (batch, 2)
    slots, marks, sizes = map(rules.new_empty, shapes)
    grid = -(-tokens // BLOCK), batch, parts
    ordering.name_groups[grid](*arrays, groups, tokens, hub_roles, by_column, BLOCK)
    ordering.fill_slots[grid](
        *arrays, *groups.sort(stable=True), slots, marks, sizes, tokens, tokens.bit_length(), BLOCK
    )
    return Plan(slots, marks, sizes, rules)


@cache
def _constants(split: Split, device: torch.device) -> tuple[int, int, Tensor]:
    hub_roles = sum(1 << role for role, is_hub in enumerate(split.hubs) if is_hub)
    by_column = sum(1 << number for number, part in enumerate(split.parts) if part.by == "col")
    rules = np.stack([_rules(part.pairs) for part in split.parts])
    with torch.inference_mode(False):  # it outlives the call that first asks for it
        return hub_roles, by_column, torch.tensor(rules, device=device)


def _rules(pairs: np.ndarray) -> np.ndarray:
    """Eight rows of eight numbers.

    Rows 0 and 1, for tokens of different rows and of the same row, have a word for each role,
    whose bit 2 × other role + same column allows a pair. Rows 2 to 4 have, for a query in each
    zone, its relation to a key at each bearing, and rows 5 to 7 the same for a key.
    """
    rules = np.zeros((8, 8), np.int32)
    bits = np.moveaxis(pairs, 2, 0).reshape(2, len(pairs), -1)
    rules[:2, : len(pairs)] = bits @ (1 << np.arange(bits.shape[-1]))
    for number, (other, same_row, same_col) in enumerate(BEARINGS):
        rules[2:5, number] = relation_table()[:, other, same_row, same_col]
        rules[5:8, number] = relation_table()[other, :, same_row, same_col]
    return rules
