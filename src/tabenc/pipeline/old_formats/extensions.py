"""The fingerprint that formats 1 and 2 gave an item of an extension: of the statements it reaches.

It tells whether an old run was trained with the item as it is now, so it must never change.
"""

import ast
import re
import symtable
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from tabenc.core import syntax

_BY_NAME = {"eval", "exec", "globals", "locals", "vars"}  # these can reach anything
_CONSTANT = (int, float, str, bytes, range, frozenset, re.Pattern, type(None))
_CODE = (FunctionType, BuiltinFunctionType, ModuleType)


class Reach:
    def __init__(self, tree: ast.Module, namespace: dict[str, Any]) -> None:
        """`namespace` is what running the file left."""
        self._namespace = namespace
        self._statements = [part for statement in tree.body for part in _one_name_each(statement)]
        names = list(map(_names, self._statements))
        self._uses = [reads | binds for reads, binds in names]  # what is bound together may share
        self._changes = [binds for _, binds in names]
        self._rebound = {
            name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names
        }
        effects = [self._side_effects(statement) for statement in self._statements]
        self._changes = [own | more for own, more in zip(self._changes, effects, strict=True)]

    def fingerprint(self, line: int) -> str:
        """Of the statement that holds `line`, and all that can change the names that it uses."""
        own = [i for i, statement in enumerate(self._statements) if line in _lines(statement)]
        names = self._reachable({"*"}.union(*(self._uses[i] for i in own)))
        body = [
            statement
            for i, statement in enumerate(self._statements)
            if i in own or self._changes[i] & names or _BY_NAME & names
        ]
        return syntax.fingerprint(ast.Module(body, []))

    def _reachable(self, names: Iterable[str]) -> set[str]:
        found = set(names)
        while True:
            pairs = zip(self._uses, self._changes, strict=True)
            more = found.union(*(uses for uses, changes in pairs if changes & found))
            if more == found:
                return found
            found = more

    def _side_effects(self, statement: ast.stmt) -> set[str]:
        """What it may change without binding the name, as `WIDTHS["M7"] = 2` and `set_up()` do."""
        changed, handled = set(), set()
        for node in _run_at_once(statement):
            calls = [node] if isinstance(node, ast.Call) else getattr(node, "decorator_list", [])
            for call in calls:
                if not self._declares(call):
                    handled |= _mentioned(call)
            if isinstance(node, ast.Expr) and not self._declares(node.value):
                # It is there only for its effect, which may be on a module or a function too.
                touched = self._reachable(_mentioned(node))
                changed |= {n for n in touched if isinstance(self._namespace.get(n), _CODE)}
            elif isinstance(node, ast.AugAssign):
                handled |= _mentioned(node.target)
            elif isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is not ast.Load:
                changed |= _mentioned(node.value)
        reached = self._reachable(handled | changed)
        if _BY_NAME & reached:
            return {"*"}
        return changed | {name for name in reached if self._can_change(name)}

    def _declares(self, call: ast.expr) -> bool:
        """Whether this is a function of tabenc.extend, which changes nothing of the file's."""
        first, *attributes = ast.unparse(call.func if isinstance(call, ast.Call) else call).split(
            "."
        )
        value = self._namespace.get(first)
        for name in attributes:
            value = getattr(value, name, None)
        return getattr(value, "__module__", None) == "tabenc.extend"

    def _can_change(self, name: str) -> bool:
        return name in self._rebound or _is_mutable(self._namespace.get(name))


def _is_mutable(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_mutable, value))
    if isinstance(value, type):
        return value.__module__.startswith("tabenc_extension_")
    return not isinstance(value, _CONSTANT + _CODE)


def _lines(statement: ast.stmt) -> range:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    return range(first, (statement.end_lineno or first) + 1)


def _one_name_each(statement: ast.stmt) -> list[ast.stmt]:
    """So that importing one more name changes no other item."""
    parts: list[ast.stmt] = [statement]
    if isinstance(statement, ast.Import):
        parts = [ast.Import([alias]) for alias in statement.names]
    elif isinstance(statement, ast.ImportFrom):
        parts = [ast.ImportFrom(statement.module, [a], statement.level) for a in statement.names]
    return [ast.copy_location(part, statement) for part in parts]


def _names(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """The top-level names that it reads, and those that it binds. `*` stands for any."""
    top = symtable.symtable(ast.unparse(statement), "", "exec")
    binds = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    if any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(statement)):
        binds.add("*")
    uses, scopes = set(), [top]
    for scope in scopes:
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            # In a class, `width = width` reads the top-level name.
            outer = scope is top or symbol.is_global() or isinstance(scope, symtable.Class)
            if outer and (symbol.is_referenced() or symbol.is_declared_global()):
                uses.add(symbol.get_name())
    return uses, binds


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    """Its nodes, without the bodies of its functions."""
    yield node
    body = node.body if isinstance(node, ast.FunctionDef) else []
    for child in ast.iter_child_nodes(node):
        if child not in body and not isinstance(child, ast.Lambda):
            yield from _run_at_once(child)


def _mentioned(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
