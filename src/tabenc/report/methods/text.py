"""A paragraph as pieces of text, among which are its citations."""

from collections.abc import Iterator


class Cite(str):
    """The key of an entry of the bibliography."""


Text = Iterator[str]  # a paragraph's pieces, some of which are citations
