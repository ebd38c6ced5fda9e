"""The factor E: the coordinates that a model learns an embedding of, beside the segment."""

EMBEDDINGS: dict[str, tuple[str, ...]] = {"E0": (), "E1": ("row", "column")}
