"""A padded batch as one sequence with no padding, which is what the stock layers are handed."""

from torch import Tensor

# The packed length is rounded up to a multiple of this, because oneDNN builds and keeps a kernel
# for each length.
ROUNDED = 16


class Packing:
    """Moves tensors between a padded batch and one long example that holds all of its tokens.

    Only attention needs to know where an example ends, so it alone unpacks. On a GPU nothing is
    packed: that would wait for the device, and give each batch a shape of its own.
    """

    def __init__(self, is_token: Tensor, least_saved: float = 0) -> None:
        """Nothing is packed unless that saves more than the share `least_saved` of the places."""
        self.shape, self.kept, self.place = is_token.shape, None, None
        if is_token.is_cpu:
            flat = is_token.flatten()
            kept = flat | ((~flat).cumsum(0) <= -flat.sum() % ROUNDED)
            if (~kept).sum() > least_saved * len(kept):
                self.kept, self.place = kept.nonzero()[:, 0], kept.cumsum(0) - 1

    def pack(self, padded: Tensor) -> Tensor:
        """From (batch, tokens, …) to (1, tokens in all, …)."""
        if self.kept is None:
            return padded
        return padded.flatten(0, 1).index_select(0, self.kept)[None]

    def unpack(self, packed: Tensor) -> Tensor:
        """The padded batch again. A padding position repeats the token before it."""
        if self.place is None:
            return packed
        return packed.squeeze(0).index_select(0, self.place).unflatten(0, self.shape)

    def pack_planes(self, tokens: Tensor) -> Tensor:
        """`pack` for each of the planes that `Reader.pad` makes."""
        return self.pack(tokens.movedim(0, -1)).movedim(-1, 0)

    def unpack_heads(self, packed: Tensor) -> Tensor:
        """`unpack` for queries, keys or values, whose shape is (batch, heads, tokens, width)."""
        return self.unpack(packed.transpose(1, 2)).transpose(1, 2)
