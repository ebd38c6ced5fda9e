"""Cover a mask's pairs with small dense blocks, for the PyTorch path."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tabenc.attention.split import Split
from tabenc.encoding.coordinates import Array, Coordinates

# The most that a block may hold. Both keep its work in the processor's cache.
MAX_SCORES = 2**20  # pairs × heads
MAX_VECTORS = 2**13  # (queries + keys) × heads
LONG_GROUP = 96  # a group with this many tokens is worth a call of the CPU's flash kernel


class Block(NamedTuple):
    """Groups of one shape, in each of which every query meets every key.

    Tokens are numbered across the batch, and the number after the last fills a short group. No
    token is a query twice in one block.
    """

    part: int
    queries: Array  # (queries, groups)
    keys: Array  # (keys, groups)


class Cover(NamedTuple):
    """Every pair is in `blocks` or in a long group, whose tokens all see each other.

    No token is in two long groups. `long_blocks` hold the same pairs as those groups.
    """

    blocks: list[Block]
    long_groups: list[Array]
    long_blocks: list[Block]


class _Groups(NamedTuple):
    tokens: Array  # sorted by group
    starts: Array
    sizes: Array

    @classmethod
    def of(cls, member: Array, group: Array, count: int) -> "_Groups":
        tokens = np.flatnonzero(member)
        sizes = np.bincount(group[tokens], minlength=count)
        return cls(tokens[group[tokens].argsort(kind="stable")], sizes.cumsum() - sizes, sizes)

    def side_by_side(self, groups: Array, filler: int) -> Array:
        place = np.arange(self.sizes[groups].max())[:, None]
        tokens = self.tokens.take(self.starts[groups] + place, mode="clip")
        return np.where(place < self.sizes[groups], tokens, filler)


def cover(coordinates: Coordinates, split: Split, heads: int) -> Cover:
    """The blocks for NumPy coordinates of shape (batch, tokens).

    The blocks of a long group are views of one list of its tokens.
    """
    batch, tokens = coordinates.role.shape
    flat = Coordinates(*(array.ravel().astype(np.int64) for array in coordinates))
    example = np.arange(batch).repeat(tokens)
    is_hub = split.hubs[flat.role]
    hubs, others, everyone = (
        _Groups.of(member, example, batch)
        for member in (is_hub, flat.is_token & ~is_hub, flat.is_token)
    )
    last = len(split.parts) - 1

    def meet(part: int, queries: _Groups, keys: _Groups) -> Iterator[Block]:
        for alike in _of_like_size(queries.sizes, keys.sizes):
            sides = (side.side_by_side(alike, batch * tokens) for side in (queries, keys))
            yield from _cut(Block(part, *sides), heads)

    found = Cover([*meet(last, hubs, everyone), *meet(last, others, hubs)], [], [])
    for number, part in enumerate(split.parts):
        names, group = np.unique(getattr(flat, part.by) * batch + example, return_inverse=True)
        groups = _Groups.of(flat.in_table & ~is_hub, group, len(names))
        long = (groups.sizes >= LONG_GROUP) & part.complete  # at most one part is complete
        for chosen, blocks in ((~long, found.blocks), (long, found.long_blocks)):
            some = groups._replace(sizes=groups.sizes * chosen)
            blocks.extend(meet(number, some, some))
        spans = zip(groups.starts[long], groups.sizes[long], strict=True)
        found.long_groups.extend(groups.tokens[start : start + size] for start, size in spans)
    return found


def _of_like_size(queries: Array, keys: Array) -> Iterator[Array]:
    """Sets of groups whose sizes are within a factor of √2, or small."""
    (groups,) = np.nonzero(queries * keys)
    high, wide = (np.ceil(2 * np.log2(sizes[groups].clip(min=8))) for sizes in (queries, keys))
    shapes = high * 128 + wide
    for shape in np.unique(shapes):
        yield groups[shapes == shape]


def _cut(block: Block, heads: int) -> Iterator[Block]:
    (queries, groups), keys = block.queries.shape, len(block.keys)
    scores, vectors = max(MAX_SCORES // heads, 1), max(MAX_VECTORS // heads, 1)
    high = _even_step(queries, min(vectors, max(int(scores**0.5), scores // keys)))
    wide = _even_step(keys, min(vectors, scores // high))
    deep = _even_step(groups, min(vectors // (high + wide), scores // (high * wide)))
    for g in range(0, groups, deep):
        for q in range(0, queries, high):
            for k in range(0, keys, wide):
                yield Block(
                    block.part,
                    block.queries[q : q + high, g : g + deep],
                    block.keys[k : k + wide, g : g + deep],
                )


def _even_step(size: int, limit: int) -> int:
    """The step that cuts `size` into as few and as equal pieces as possible, of at most `limit`."""
    runs = -(-size // max(limit, 1))
    return -(-size // runs)
