# mypy: disable-error-code="no-untyped-def"
"""The two kernels around the sort that puts a batch's tokens in slots."""

import triton
import triton.language as tl

from tabenc.encoding.coordinates import Role

PADDING, GLOBAL = tl.constexpr(Role.PADDING.value), tl.constexpr(Role.GLOBAL.value)
FIRST, LAST = tl.constexpr(-1), tl.constexpr(2**31 - 1)  # the groups of hubs and of padding

# One compiled kernel must serve every batch: nothing can be compiled while a graph is captured.
for_any_batch = triton.jit(
    do_not_specialize=["tokens", "hub_roles", "by_column", "halvings"],
    do_not_specialize_on_alignment=["roles", "rows", "cols"],
)


@triton.jit
def _block(tokens, BLOCK: tl.constexpr):
    """This program's places, its batch row, and where that row starts in its part."""
    batch = tl.program_id(1).to(tl.int64)
    places = tl.minimum(tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tokens - 1)
    return places, batch, (tl.program_id(2) * tl.num_programs(1) + batch) * tokens


@triton.jit
def _coordinates(roles, rows, cols, at):
    role = tl.load(roles + at).to(tl.int32)
    return role, tl.load(rows + at).to(tl.int32), tl.load(cols + at).to(tl.int32)


@for_any_batch
def name_groups(roles, rows, cols, groups, tokens, hub_roles, by_column, BLOCK: tl.constexpr):
    """Each token's key in each part's sort. `hub_roles` and `by_column` are sets of bits."""
    token, batch, line = _block(tokens, BLOCK)
    role, row, col = _coordinates(roles, rows, cols, batch * tokens + token)
    group = tl.where((by_column >> tl.program_id(2) & 1) != 0, col, row)
    group = tl.where((hub_roles >> role & 1) != 0, FIRST, group)
    tl.store(groups + line + token, tl.where(role == PADDING, LAST, group))


@for_any_batch
def fill_slots(
    roles, rows, cols, groups, order, slots, marks, sizes, tokens, halvings, BLOCK: tl.constexpr
):
    """The tensors of a `plan.Plan`, from the sorted `groups` and their `order`."""
    slot, batch, line = _block(tokens, BLOCK)
    token = tl.load(order + line + slot).to(tl.int32)
    role, row, col = _coordinates(roles, rows, cols, batch * tokens + token)

    group = tl.load(groups + line + slot)
    start, end = tl.zeros([BLOCK], tl.int32), tl.zeros([BLOCK], tl.int32)
    for halving in range(halvings):
        step = 1 << halvings - 1 - halving
        before = tl.load(groups + line + tl.minimum(start + step, tokens) - 1) < group
        within = tl.load(groups + line + tl.minimum(end + step, tokens) - 1) <= group
        start = tl.where(before, start + step, start)
        end = tl.where(within, tl.minimum(end + step, tokens), end)

    planes = (token, role, start, end)
    mark = (tl.where(role > GLOBAL, row, -1), col, 1 << 2 * role, 2 << 2 * role)
    for number in tl.static_range(4):
        tl.store(slots + 4 * line + number * tokens + slot, planes[number])
        tl.store(marks + 4 * (line + slot) + number, mark[number])
    size = sizes + 2 * batch + tl.zeros([BLOCK], tl.int32)
    tl.store(size, tl.where(group == FIRST, end, 0), slot == 0)
    tl.store(size + 1, tl.where(group == LAST, start, tokens), slot == tokens - 1)
