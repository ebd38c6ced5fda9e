# mypy: disable-error-code="no-untyped-def, assignment"
"""The backward kernels. Each item of work has two programs: its tokens as queries, and as keys.

That recomputes the weights twice, but each gradient has one writer: there are no atomic sums, and
the result is the same from run to run.
"""

import triton
import triton.language as tl

from tabenc.attention.triton.bias import add_gradient, no_gradient, store_gradient
from tabenc.attention.triton.tiles import (
    LOG2_E,
    adjust,
    assign,
    columns,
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


@triton.jit(do_not_specialize=["tokens"])
def summarise(out, d_out, log_total, words, summaries, tokens, C: tl.constexpr):
    """For each query: its log total, the mean of its weights' gradients, and its dropout word."""
    item, head, batch = locate(C)
    token = tl.minimum(item * C.own + tl.arange(0, C.own), tokens - 1)
    origin = batch * tokens * C.heads + head
    outs = gather(out + origin * C.width, token, C).to(tl.float32)
    mean = tl.sum(outs * gather(d_out + origin * C.width, token, C), 1)
    word = words_of(words + origin * 2, token, C)[0] if C.dropout else token
    word = word.to(tl.float32, bitcast=True)
    query = (batch * C.heads + head) * tokens + token
    summary = tl.join(tl.join(tl.load(log_total + query), word), tl.join(mean, mean))
    tl.store(summaries + 4 * query[:, None] + tl.arange(0, 4)[None, :], summary.reshape(C.own, 4))


@triton.jit
def _summary(summaries, token):
    tile = tl.load(summaries + 4 * token[:, None] + tl.arange(0, 4)[None, :])
    top, mean, word, _ = columns(tile)
    return top, mean, word.to(tl.int32, bitcast=True)


@triton.jit
def _sweep(
    state, begin, end, side, given, KEYS: tl.constexpr, MASKED: tl.constexpr, C: tl.constexpr
):
    """`a` is the query or key, and `b` the gradient of the output or the value."""
    d_a, d_b, d_bearings = state
    a, b, own, own_words, own_log_total, own_mean, other_a, other_b = side
    route, slots, marks, summaries, key_words, to_bits, threshold, gain = given
    for at in range(begin, end, C.other):
        place, token, mark = visit(at, route, slots, marks, MASKED, C)
        their_a, their_b = gather(other_a, token, C), gather(other_b, token, C)
        if KEYS:
            top, mean, their_words = _summary(summaries, token)
            top, mean = top[None, :], mean[None, :]
        else:
            top, mean = own_log_total[:, None], own_mean[:, None]
            their_words = words_of(key_words, token, C)[1] if C.dropout else token
        scores = adjust(product(a, tl.trans(their_a), None), own, place, mark, MASKED, C)
        d_weights = product(b, tl.trans(their_b), None)
        weights = tl.exp2(scores * to_bits - top)
        used = weights
        if C.dropout:
            keep = kept(own_words, their_words, threshold)
            used = tl.where(keep, weights, 0.0)
            d_weights = tl.where(keep, d_weights * gain, 0.0)
        if KEYS:
            d_b = product(used, their_b, d_b)
        d_scores = weights * (d_weights - mean)
        d_a = product(d_scores, their_a, d_a)
        if C.biased and not KEYS:
            d_bearings = add_gradient(d_bearings, d_scores, own, mark, C)
    return d_a, d_b, d_bearings


@triton.jit
def _visit_route(side, given, KEYS: tl.constexpr, C: tl.constexpr):
    route = given[0]
    zeros = tl.zeros([C.own, C.padded], tl.float32)
    state = (zeros, zeros, no_gradient(C))
    if C.plain:
        state = _sweep(state, route[0], route[1], side, given, KEYS, False, C)
    return _sweep(state, 0, route[3], side, given, KEYS, True, C)


@triton.jit
def _deliver(gradient, vectors, NUMBER: tl.constexpr, address, C: tl.constexpr):
    token, owned, of_hubs, shared, rows = address
    if shared:
        lane = NUMBER * C.padded + tl.arange(0, C.padded)
        tl.store(rows[:, None] + lane[None, :], vectors, owned[:, None])
    else:
        if not C.first:
            vectors += tl.where(of_hubs, 0.0, gather(gradient, token, C).to(tl.float32))
        scatter(gradient, token, owned, vectors, C)


@triton.jit
def _as_queries(d_query, d_bias, tensors, known, address, given, C: tl.constexpr):
    query, key, value, d_out = tensors
    rules, scale = known[5], known[8]
    token, owned, summaries = address[0], address[1], given[3]
    own = outlook(known, False, C)
    top, mean, words = _summary(summaries, token)
    side = (gather(query, token, C), gather(d_out, token, C), own, words, top, mean, key, value)
    d_a, _, d_bearings = _visit_route(side, given, False, C)
    _deliver(d_query, d_a * scale, 0, address, C)
    if C.biased:
        store_gradient(d_bias, d_bearings, own[0], owned, rules, C)


@triton.jit
def _as_keys(d_key, d_value, tensors, known, address, given, C: tl.constexpr):
    query, key, value, d_out = tensors
    token, key_words, gain, scale = address[0], given[4], given[7], known[8]
    own = outlook(known, True, C)
    words = words_of(key_words, token, C)[1] if C.dropout else token
    side = (gather(key, token, C), gather(value, token, C), own, words, token, token, query, d_out)
    d_a, d_b, _ = _visit_route(side, given, True, C)
    _deliver(d_key, d_a * scale, 1, address, C)
    _deliver(d_value, d_b * gain, 2, address, C)


@triton.jit(
    do_not_specialize=["tokens", "spares", "bias_stride", "threshold"],
    do_not_specialize_on_alignment=["bias"],
)
def attend(
    query, key, value, d_out, summaries, d_query, d_key, d_value, d_bias, spare,
    slots, marks, sizes, rules, tokens, spares,
    bias, bias_stride, words, threshold, gain, scale,
    C: tl.constexpr,
):  # fmt: skip
    """One part's gradients, added to those of the part before. `d_bias` has a row an item."""
    item_and_side, head, batch = locate(C)
    item = item_and_side // 2
    slots, marks, sizes, rules = open_plan(slots, marks, sizes, rules, batch, tokens, C)
    summaries += (batch * C.heads + head) * tokens * 4
    bias += head * bias_stride
    key_words = words + (batch * tokens * C.heads + head) * 2
    origin = (batch * tokens * C.heads + head) * C.width
    query, key, value, d_out = query + origin, key + origin, value + origin, d_out + origin
    token, slot, owned, reach, route, of_hubs, shared = assign(
        item, slots, sizes, tokens, spares, C
    )
    rows = spare_rows(spare, batch, head, spares, item, tl.arange(0, C.own), C)
    address = (token, owned, of_hubs, shared, rows)
    given = (route, slots, marks, summaries, key_words, scale * LOG2_E, threshold, gain)
    known = (slot, owned, reach, slots, marks, rules, tokens, bias, scale)
    tensors = (query, key, value, d_out)
    if item_and_side % 2 == 0:
        _as_keys(d_key + origin, d_value + origin, tensors, known, address, given, C)
    else:
        program = (item * tl.num_programs(2) + batch) * C.heads + head
        _as_queries(d_query + origin, d_bias + program * 16, tensors, known, address, given, C)


@triton.jit(do_not_specialize=["tokens", "spares"])
def merge(
    d_query, d_key, d_value, spare, slots, marks, sizes, rules, tokens, spares, C: tl.constexpr
):
    """Add up the shares of each hub's gradients."""
    head, batch = tl.program_id(1), tl.program_id(2).to(tl.int64)
    slots, marks, sizes, rules = open_plan(slots, marks, sizes, rules, batch, tokens, C)
    hubs = tl.load(sizes)
    _, shares = share_hubs(hubs, spares, C)
    share, lane = tl.arange(0, C.most_spares), tl.arange(0, C.padded)
    gradients = (d_query, d_key, d_value)
    for hub in range(tl.program_id(0), tl.where(shares > 1, hubs, 0), tl.num_programs(0)):
        token = tl.load(slots + hub)
        tile = hub // C.own
        rows = spare_rows(spare, batch, head, spares, tile * shares + share, hub - tile * C.own, C)
        parts = ()
        for number in tl.static_range(3):  # all are loaded first: a load would wait for a store
            address = rows[:, None] + number * C.padded + lane[None, :]
            parts += (tl.load(address, (share < shares)[:, None], 0.0),)
        vector = ((batch * tokens + token) * C.heads + head) * C.width + lane
        for number in tl.static_range(3):
            total = tl.sum(parts[number], 0).to(d_key.dtype.element_ty)
            tl.store(gradients[number] + vector, total, lane < C.width)
