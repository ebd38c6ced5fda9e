"""A fingerprint of Python source that ignores its comments, docstrings and layout."""

import ast
from functools import cache
from pathlib import Path
from typing import Any

from tabenc.core.errors import TabencError
from tabenc.core.files import digest


def parse(source: bytes, path: Path) -> ast.Module:
    try:
        return ast.parse(source, path)
    except SyntaxError as error:
        raise TabencError(f"{path}, line {error.lineno or 1}: {error.msg}") from None
    except ValueError as error:  # a null byte, before Python 3.11.4
        raise TabencError(f"{path}: {error}; save it as UTF-8") from None


def fingerprint(tree: ast.AST) -> str:
    """A hash of what the code does.

    Unlike `ast.dump` it is the same in each version of Python, and cheaper than `ast.unparse`.
    """
    words: list[str] = []
    _write(tree, words)
    return digest(" ".join(words))


def _write(node: Any, words: list[str]) -> None:
    """Add the node to `words`, without its empty fields, of which a later Python may add more."""
    kind: type = type(node)
    if kind is ast.Name:
        words.append(f"${node.id}")
    elif kind is ast.Constant:
        words.append(f"={node.value!a}")  # repr depends on the version of Unicode
    elif not isinstance(node, ast.AST):
        words.append(ascii(node))
    else:
        words.append(kind.__name__)
        for field in _fields(kind):
            value = getattr(node, field, None)
            if type(value) is list:
                if field == "body" or kind is ast.JoinedStr:
                    value = [part for part in value if not _does_nothing(part, kind)]
                if value:
                    words.append(field)
                    for part in value:
                        _write(part, words)
            elif value is not None:
                words.append(field)
                _write(value, words)
        words.append(")")


@cache
def _fields(kind: type[ast.AST]) -> tuple[str, ...]:
    # `ctx` follows from a node's position.
    return tuple(field for field in kind._fields if field != "ctx")


def _does_nothing(part: ast.AST, parent: type) -> bool:
    if parent is ast.JoinedStr:  # Python 3.12 leaves empty strings in format specifications
        return type(part) is ast.Constant and part.value == ""
    return type(part) is ast.Expr and type(part.value) is ast.Constant  # a docstring
