"""The tile sizes, the kernels' variants, and a quick way to launch them."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import torch
from triton.language import constexpr

from tabenc.attention.split import Split
from tabenc.attention.triton import backward, forward
from tabenc.encoding.coordinates import Role


class Tiles(NamedTuple):
    own: int  # tokens that a program owns
    other: int  # tokens that it visits in one step
    warps: int
    stages: int
    registers: int | None = None  # a limit for each thread, which lets more programs run at once
    together: int = 4  # heads whose programs run side by side, reading neighbouring memory


# The tile sizes of the forward and the backward pass, by the kind of work and whether it has a
# bias. They were tuned on an H100 with a different form of these kernels, so they are estimates.
# The kind "far" is columns and M0, whose tokens visit many others, and "sifted" is rows in which
# not all pairs are allowed.
TILES = {
    ("far", False): (Tiles(64, 64, 4, 3, 128, 1), Tiles(64, 64, 4, 5)),
    ("far", True): (Tiles(64, 32, 4, 3, 128), Tiles(64, 32, 4, 3, 168)),
    ("row", False): (Tiles(64, 32, 4, 5), Tiles(64, 32, 4, 5, 168)),
    ("row", True): (Tiles(64, 32, 4, 3, 128), Tiles(64, 32, 4, 3, 168)),
    ("sifted", False): (Tiles(64, 32, 4, 3, 96), Tiles(64, 32, 4, 1, 128)),
    ("sifted", True): (Tiles(64, 32, 4, 3, 128), Tiles(64, 32, 4, 3, 168)),
    ("short", False): (Tiles(32, 32, 2, 2), Tiles(32, 16, 2, 2)),
    ("short", True): (Tiles(32, 32, 2, 2), Tiles(32, 16, 2, 2)),
}
SMALL_TILES = Tiles(32, 32, 4, 2)  # these leave room for float32 and for wider heads
# An input of up to this many tokens takes the short tiles, and one program handles each tile of its
# hubs.
SHORT = 512
SPAN = 256  # the fewest tokens that one share of a hub's work visits
MOST_SPARES = 32
MERGERS = 32  # programs for each head's hubs


@dataclass(frozen=True)
class Variant:
    """The constants that a kernel is compiled for."""

    heads: int
    width: int
    padded: int  # the width as a power of two
    biased: bool
    dropout: bool
    first: bool
    last: bool  # this part also holds the hubs' pairs
    plain: bool  # the mask follows from groups and hubs alone, and does not depend on the roles
    one_row: bool  # two table tokens meet only within a row, so a bias has fewer cases
    one_col: bool
    own: int
    other: int
    together: int
    most_spares: int
    spare: int  # numbers in one share of a hub's result


class Launcher:
    """One variant of a kernel, for one device and type.

    Triton takes longer to match arguments to a compiled kernel than a short input takes to run,
    so that is done once. Every call must pass the same types, and tensors aligned to 16 bytes.
    """

    def __init__(self, kernel: Any, variant: Variant, **options: int | None) -> None:
        self.kernel, self.options = kernel, options
        constants: dict[str, Any] = {name: constexpr(x) for name, x in vars(variant).items()}
        self.variant = Variant(**constants)
        self.compiled: Any = None  # the interpreter never yields one

    def __call__(self, grid: tuple[int, int, int], *arguments: Any) -> None:
        if self.compiled is None:
            self.compiled = self.kernel[grid](*arguments, self.variant, **self.options)
        else:
            self.compiled[grid](*arguments, self.variant)


class PartKernels(NamedTuple):
    """The kernels for one part of a mask, in one direction."""

    variant: Variant
    most_spares: int
    attend: Launcher
    merge: Launcher
    summarise: Launcher

    def spares(self, tokens: int) -> int:
        return min(-(-tokens // SPAN), self.most_spares)

    def items(self, tokens: int) -> int:
        """An upper bound on the items of work for an input of that length.

        The hubs and the other tokens may each end in a partial tile, and several programs share
        each tile of hubs.
        """
        return -(-tokens // self.variant.own) + self.variant.last + self.spares(tokens)

    def grid(self, items: int, batch: int) -> tuple[int, int, int]:
        return items * self.variant.together, self.variant.heads // self.variant.together, batch


@cache
def steps(
    direction: str,
    split: Split,
    short: bool,
    heads: int,
    width: int,
    biased: bool,
    dropout: bool,
    dtype: torch.dtype,
    _device: torch.device,
) -> list[PartKernels]:
    padded = max(16, 1 << (width - 1).bit_length())
    kernels, spare = (forward, padded + 16) if direction == "forward" else (backward, 3 * padded)
    all_hubs = split.hubs[Role.TEXT]
    result = []
    for part in split.parts:
        last = part is split.parts[-1]
        hubs_see_all = not last or part.pairs[split.hubs, Role.GLOBAL :].all()
        plain = bool(part.complete and split.hubs[Role.GLOBAL] and hubs_see_all)
        work = "far" if all_hubs or part.by == "col" else "row" if plain else "sifted"
        tiles = TILES["short" if short else work, biased][direction == "backward"]
        if dtype.itemsize > 2 or padded > 64:
            tiles = SMALL_TILES
        no_far_pairs = not (last and split.hubs[Role.TEXT :].any())
        variant = Variant(
            heads=heads,
            width=width,
            padded=padded,
            biased=biased,
            dropout=dropout,
            first=part is split.parts[0],
            last=last,
            plain=plain,
            one_row=no_far_pairs and part.by == "row",
            one_col=no_far_pairs and part.by == "col",
            own=tiles.own,
            other=tiles.other,
            together=math.gcd(heads, tiles.together),
            most_spares=MOST_SPARES,
            spare=spare,
        )
        options = {"num_warps": tiles.warps, "num_stages": tiles.stages, "maxnreg": tiles.registers}
        attend = Launcher(kernels.attend, variant, **options)
        merge, summarise = Launcher(kernels.merge, variant), Launcher(backward.summarise, variant)
        most_spares = MOST_SPARES if last and not short and not all_hubs else 0
        result.append(PartKernels(variant, most_spares, attend, merge, summarise))
    return result
