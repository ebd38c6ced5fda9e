"""The parameters that an encoding adds to a backbone."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.embeddings import EMBEDDINGS
from tabenc.encoding.grid import Encoding


def extended(table: Tensor, index: Tensor, start: int = 0) -> Tensor:
    """Look up indices that may lie past the table's end, as two digits in the base of its length.

    The low digit picks a vector and the high digit shifts it. Within the table the shift is zero.
    The table's rows before `start` are left out.
    """
    size = len(table) - start
    if index.is_cpu and index.max() < size:  # reading the maximum would make a GPU wait
        return embedding(index + start, table)
    table = table[start:]
    shift = embedding(index // size % size, table) - table[0]
    return embedding(index % size, table) + shift * (2 / 3)


class Structure(nn.Module):
    """The segment embedding, the embeddings of E, and the bias of B."""

    def __init__(
        self, encoding: Encoding, width: int, layers: int, heads: int, std: float, bias_scale: float
    ) -> None:
        super().__init__()
        self.bias_scale = bias_scale

        def fresh(count: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(count, width) * std)

        self.layers, self.embedded = layers, EMBEDDINGS[encoding.E]
        self.segment = fresh(2)
        for name, embedded in self.embedded.items():
            self.register_parameter(name, fresh(embedded.vectors))
        shape = layers, heads, encoding.relations.size
        self.bias = nn.Parameter(torch.zeros(shape)) if encoding.biased else None

    def forward(self, coordinates: Coordinates) -> Tensor:
        if self.segment.is_cpu:
            vectors = embedding(coordinates.in_table.long(), self.segment)
        else:  # a GPU would scatter every token's gradient onto two vectors
            vectors = torch.where(coordinates.in_table[..., None], self.segment[1], self.segment[0])
        for name, embedded in self.embedded.items():
            vectors = vectors + extended(getattr(self, name), embedded.number(coordinates).long())
        return vectors

    def biases(self) -> Sequence[Tensor | None]:
        """Each layer's bias."""
        return [None] * self.layers if self.bias is None else (self.bias * self.bias_scale).unbind()
