"""The parameters that an encoding adds to a backbone."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from tabenc.encoding.coordinates import Coordinates
from tabenc.encoding.embeddings import EMBEDDINGS
from tabenc.encoding.grid import Encoding
from tabenc.encoding.relations import RELATIONS

ROWS = 1024
COLUMNS = 256


def extended(table: Tensor, index: Tensor, start: int = 0) -> Tensor:
    """Look up indices that may lie past the table's end, as two digits in the base of its length.

    The low digit picks a vector and the high digit shifts it. Within the table the shift is zero.
    The table's rows before `start` are left out.
    """
    size = len(table) - start
    if index.is_cpu and index.max() < size:  # to ask would make a GPU wait
        return embedding(index + start, table)
    table = table[start:]
    shift = embedding(index // size % size, table) - table[0]
    return embedding(index % size, table) + shift * (2 / 3)


class Structure(nn.Module):
    """The segment embedding, E1's row and column embeddings, and B1's bias."""

    def __init__(self, encoding: Encoding, width: int, layers: int, heads: int, std: float) -> None:
        super().__init__()

        def fresh(count: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(count, width) * std)

        self.segment = fresh(2)
        self.row = fresh(ROWS) if "row" in EMBEDDINGS[encoding.E] else None
        self.column = fresh(COLUMNS) if "column" in EMBEDDINGS[encoding.E] else None
        self.bias = nn.Parameter(torch.zeros(layers, heads, RELATIONS)) if encoding.biased else None

    def forward(self, coordinates: Coordinates) -> Tensor:
        vectors = torch.where(coordinates.in_table[..., None], self.segment[1], self.segment[0])
        for table, index in ((self.row, coordinates.row), (self.column, coordinates.col)):
            if table is not None:
                vectors = vectors + extended(table, index)
        return vectors
