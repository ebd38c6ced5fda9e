# mypy: disable-error-code="no-untyped-def"
"""The forward kernels: a running softmax for each part, and the merging of the hubs' shares."""

import triton
import triton.language as tl

from tabenc.attention.triton.tiles import (
    LOG2_E,
    NO_SCORE,
    adjust,
    assign,
    gather,
    kept,
    locate,
    open_plan,
    outlook,
    product,
    scatter,
    share_hubs,
    spare_rows,
    visit,
    words_of,
)


@triton.jit
def _sweep(state, begin, end, given, MASKED: tl.constexpr, C: tl.constexpr):
    top, total, sums = state
    q, own, own_words, key, value, words, route, slots, marks, to_bits, threshold = given
    for at in range(begin, end, C.other):
        place, token, mark = visit(at, route, slots, marks, MASKED, C)
        scores = product(q, tl.trans(gather(key, token, C)), None)
        scores = adjust(scores, own, place, mark, MASKED, C)
        new_top = tl.maximum(top, tl.max(scores, 1) * to_bits)
        weights = tl.exp2(scores * to_bits - new_top[:, None])
        decay = tl.exp2(top - new_top)
        top, total = new_top, total * decay + tl.sum(weights, 1)
        if C.dropout:
            keep = kept(own_words, words_of(words, token, C)[1], threshold)
            weights = tl.where(keep, weights, 0.0)
        sums = product(weights, gather(value, token, C), sums * decay[:, None])
    return top, total, sums


@triton.jit(
    do_not_specialize=["tokens", "spares", "bias_stride", "threshold"],
    do_not_specialize_on_alignment=["bias"],
)
def attend(
    query, key, value, out, log_total, spare,
    slots, marks, sizes, rules, tokens, spares,
    bias, bias_stride, words, threshold, gain, scale,
    C: tl.constexpr,
):  # fmt: skip
    """One part of the mask. A part after the first goes on from `out` and `log_total`."""
    item, head, batch = locate(C)
    slots, marks, sizes, rules = open_plan(slots, marks, sizes, rules, batch, tokens, C)
    log_total += (batch * C.heads + head) * tokens
    origin = batch * tokens * C.heads + head
    out += origin * C.width
    token, slot, owned, reach, route, of_hubs, shared = assign(
        item, slots, sizes, tokens, spares, C
    )
    q = gather(query + origin * C.width, token, C)
    bias += head * bias_stride
    own = outlook((slot, owned, reach, slots, marks, rules, tokens, bias, scale), False, C)
    words += origin * 2
    own_words = words_of(words, token, C)[0] if C.dropout else token

    # The start is a result of weight one at a score so low that any real score erases it.
    top = tl.full([C.own], NO_SCORE, tl.float32)
    total = tl.full([C.own], 1.0, tl.float32)
    sums = tl.zeros([C.own, C.padded], tl.float32)
    if not C.first:
        top = tl.where(of_hubs, top, tl.load(log_total + token))
        earlier = gather(out, token, C).to(tl.float32)
        sums = tl.where(owned[:, None] & ~of_hubs, earlier * (1 / tl.maximum(gain, 1.0)), 0.0)

    key += origin * C.width
    value += origin * C.width
    given = (q, own, own_words, key, value, words, route, slots, marks, scale * LOG2_E, threshold)
    state = (top, total, sums)
    if C.plain:
        state = _sweep(state, route[0], route[1], given, False, C)
    top, total, sums = _sweep(state, 0, route[3], given, True, C)

    sums *= (gain / total)[:, None]
    top += tl.log2(total)
    if shared:
        rows = spare_rows(spare, batch, head, spares, item, tl.arange(0, C.own), C)
        tl.store(rows[:, None] + tl.arange(0, C.padded)[None, :], sums, owned[:, None])
        tl.store(rows + C.padded, top, owned)
    else:
        scatter(out, token, owned, sums, C)
        tl.store(log_total + token, top, owned)


@triton.jit(do_not_specialize=["tokens", "spares"])
def merge(out, log_total, spare, slots, marks, sizes, rules, tokens, spares, C: tl.constexpr):
    """Weigh the shares of each hub's result by their totals."""
    head, batch = tl.program_id(1), tl.program_id(2).to(tl.int64)
    slots, marks, sizes, rules = open_plan(slots, marks, sizes, rules, batch, tokens, C)
    hubs = tl.load(sizes)
    _, shares = share_hubs(hubs, spares, C)
    share, lane = tl.arange(0, C.most_spares), tl.arange(0, C.padded)
    for hub in range(tl.program_id(0), tl.where(shares > 1, hubs, 0), tl.num_programs(0)):
        token = tl.load(slots + hub)
        tile = hub // C.own
        rows = spare_rows(spare, batch, head, spares, tile * shares + share, hub - tile * C.own, C)
        tops = tl.load(rows + C.padded, share < shares, float("-inf"))
        sums = tl.load(rows[:, None] + lane[None, :], (share < shares)[:, None], 0.0)
        top = tl.max(tops, 0)
        weights = tl.exp2(tops - top)
        total = tl.sum(weights, 0)
        result = tl.sum(sums * weights[:, None], 0) / total
        vector = out + ((batch * tokens + token) * C.heads + head) * C.width + lane
        tl.store(vector, result.to(out.dtype.element_ty), lane < C.width)
        tl.store(log_total + (batch * C.heads + head) * tokens + token, top + tl.log2(total))
