# mypy: disable-error-code="no-untyped-def"
"""What the forward and backward kernels share: a program's work, and the pairs of a tile.

A program owns `C.own` consecutive slots of one head, and visits the others that they may see,
`C.other` at a time. Masks are symmetric, so the same visit serves queries and keys. `C` is a
`launch.Variant`. Triton reads annotations, so only its own appear here.
"""

import triton
import triton.language as tl

from tabenc.attention import dropout
from tabenc.attention.triton.bias import by_bearing, load_biases

LOG2_E = tl.constexpr(1.4426950408889634)
NO_SCORE = tl.constexpr(-1e30)  # the maximum of no scores; finite, since -inf - -inf is NaN
MIX_1, MIX_2 = map(tl.constexpr, dropout.MIX)


@triton.jit
def locate(C: tl.constexpr):
    """This program's item of work, head and batch row."""
    item = tl.program_id(0) // C.together
    head = tl.program_id(1) * C.together + tl.program_id(0) % C.together
    return item, head, tl.program_id(2).to(tl.int64)


@triton.jit
def open_plan(slots, marks, sizes, rules, batch, tokens, C: tl.constexpr):
    """This part's and this batch row's piece of each tensor of a `plan.Plan`."""
    part: tl.constexpr = 0 if C.first else 1
    line = (part * tl.num_programs(2) + batch) * tokens * 4
    return slots + line, marks + line, sizes + batch * 2, rules + part * 64


@triton.jit
def share_hubs(hubs, spares, C: tl.constexpr):
    """The number of tiles of hubs, and of programs that share each tile.

    A hub attends to too many tokens for one program.
    """
    tiles = (hubs + C.own - 1) // C.own
    return tiles, tl.maximum(spares // tl.maximum(tiles, 1), 1)


@triton.jit
def assign(item, slots, sizes, tokens, spares, C: tl.constexpr):
    """An item's own tokens and its route.

    The route is a run of slots that needs no mask, then `count` places that do: the first `seen`
    slots, which are hubs, and the slots from `rest` on.
    """
    hubs, length = tl.load(sizes), tl.load(sizes + 1)
    hub_tiles, shares = share_hubs(hubs, spares, C)
    hub_items = hub_tiles * shares * C.last
    of_hubs = item < hub_items
    first = tl.where(of_hubs, item // shares * C.own, hubs + (item - hub_items) * C.own)
    slot = first + tl.arange(0, C.own)
    owned = slot < tl.where(of_hubs, hubs, tokens)

    of_groups = (item >= hub_items) & (first < length)
    low = tl.load(slots + 2 * tokens + first, of_groups, 0)
    high = tl.load(slots + 3 * tokens + tl.minimum(first + C.own, length) - 1, of_groups, 0)
    in_one_group = tl.load(slots + 3 * tokens + first, of_groups, 0) >= first + C.own
    step = (length + shares * C.other - 1) // (shares * C.other) * C.other
    low = tl.where(of_hubs, tl.minimum(item % shares * step, length), low)
    high = tl.where(of_hubs, tl.minimum(low + step, length), high)
    seen = tl.where(of_groups, hubs * C.last, 0)
    rest = low + tl.where(of_hubs | in_one_group, (high - low) // C.other * C.other * C.plain, 0)

    token = tl.load(slots + slot, owned, 0)
    # All that a plain part's mask needs: how many hubs a token sees, and the places of its group.
    start = tl.where(of_hubs, low, tl.load(slots + 2 * tokens + slot, owned, 0))
    end = tl.where(of_hubs, high, tl.load(slots + 3 * tokens + slot, owned, 0))
    start = tl.maximum(start, rest)
    size = tl.maximum(tl.minimum(end, high) - start, 0)
    reach = (tl.where(slot < length, seen, 0), start - rest + seen, size)
    route = (low, rest, seen, seen + high - rest)
    return token, slot, owned, reach, route, of_hubs, of_hubs & (shares > 1)


@triton.jit
def columns(tile):
    """The four columns of a tile.

    A tile is copied once to shared memory, where every warp would fetch each of four vectors.
    """
    even, odd = tl.split(tile.reshape(tile.shape[0], 2, 2))
    first, third = tl.split(even)
    second, fourth = tl.split(odd)
    return first, second, third, fourth


@triton.jit
def visit(at, route, slots, marks, MASKED: tl.constexpr, C: tl.constexpr):
    """The places, tokens and marks of one step of a route. Past its end, no role's bit is set."""
    place = at + tl.arange(0, C.other)
    field = tl.arange(0, 4)[None, :]
    if MASKED:
        _, rest, seen, count = route
        slot = tl.where(place < seen, place, place - seen + rest)
        token = tl.load(slots + slot, place < count, 0)
        mark = tl.load(marks + 4 * slot[:, None] + field, (place < count)[:, None], 0)
    else:
        token = tl.load(slots + place)
        mark = tl.load(marks + 4 * place[:, None] + field)
    return place, token, columns(mark)


@triton.jit
def outlook(known, KEYS: tl.constexpr, C: tl.constexpr):
    """What `adjust` needs to know of the own tokens, which are queries or `KEYS`."""
    slot, owned, reach, slots, marks, rules, tokens, bias, scale = known
    row, col = tl.load(marks + 4 * slot, owned, 0), tl.load(marks + 4 * slot + 1, owned, 0)
    role = tl.load(slots + tokens + slot, owned, 0)
    words = (tl.load(rules + role)[:, None], tl.load(rules + 8 + role)[:, None])
    biases = load_biases(bias, row, rules, 1 / scale, KEYS) if C.biased else ()
    return row, col, words, reach, biases


@triton.jit
def adjust(products, own, place, mark, MASKED: tl.constexpr, C: tl.constexpr):
    """Unscaled scores: the products with their bias, or -inf where this part has no pair."""
    row, col, words, reach, biases = own
    same_row, same_col = row[:, None] == mark[0][None, :], col[:, None] == mark[1][None, :]
    if C.biased:
        products += by_bearing(biases, same_row, same_col, mark[0], C)
    if MASKED:
        if C.plain:
            seen, start, size = reach
            in_group = (place[None, :] - start[:, None]).to(tl.uint32) < size.to(tl.uint32)[:, None]
            allowed = in_group | (place[None, :] < seen[:, None])
        else:
            bit = tl.where(same_col, mark[3][None, :], mark[2][None, :])
            allowed = (tl.where(same_row, words[1], words[0]) & bit) != 0
        products = tl.where(allowed, products, float("-inf"))
    return products


@triton.jit
def words_of(words, token, C: tl.constexpr):
    """Tokens' dropout words as queries and as keys, from one head of (tokens, heads, 2)."""
    twice = tl.arange(0, 4)[None, :] % 2
    as_query, as_key, _, _ = columns(tl.load(words + token[:, None] * (2 * C.heads) + twice))
    return as_query, as_key


@triton.jit
def kept(own_words, other_words, threshold):
    """The opposite of `dropout.dropped`."""
    mixed = (own_words[:, None] ^ other_words[None, :]) * MIX_1
    mixed ^= (mixed.to(tl.uint32) >> 16).to(tl.int32)
    return mixed * MIX_2 >= threshold


@triton.jit
def gather(tensor, token, C: tl.constexpr):
    """Tokens' vectors, from one head of (tokens, heads, width), filled up to `C.padded`."""
    lane = tl.arange(0, C.padded)[None, :]
    address = tensor + token[:, None] * (C.heads * C.width) + lane
    return tl.load(address) if C.width == C.padded else tl.load(address, lane < C.width, 0.0)


@triton.jit
def scatter(tensor, token, owned, vectors, C: tl.constexpr):
    lane = tl.arange(0, C.padded)[None, :]
    address = tensor + token[:, None] * (C.heads * C.width) + lane
    tl.store(address, vectors.to(tensor.dtype.element_ty), owned[:, None] & (lane < C.width))


@triton.jit
def spare_rows(spare, batch, head, spares, item, row, C: tl.constexpr):
    """Where a share of a hub's result waits, in (batch, heads, spares, own, `C.spare`)."""
    return spare + (((batch * C.heads + head) * spares + item) * C.own + row) * C.spare


@triton.jit
def product(a, b, total):
    # Three TF32 products are as exact as one in float32. Narrower types ignore the setting.
    return tl.dot(a.to(b.dtype), b, total, input_precision="tf32x3")
