"""An array that offers only what NumPy and torch share: Python's operators."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tabenc.core.errors import TabencError

_ADVICE = "a piece runs on NumPy arrays and on torch tensors, so write it with operators only"


class Operand:
    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    def __bool__(self) -> NoReturn:
        raise TabencError(
            "a piece handles all pairs at once, so it cannot use if, and, or, not, in, min, max "
            "or a < b < c; write &, | and ~, with brackets round each comparison"
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise TabencError(f"cannot use .{name}: {_ADVICE}")

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TabencError(f"cannot use NumPy or an index: {_ADVICE}, such as abs, ==, & and |")

    __array__ = __array_function__ = __array_ufunc__ = __getitem__ = _refuse


def _method(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Operand]:
    def method(*operands: Any) -> Operand:
        for operand in operands:
            if not isinstance(operand, Operand | int | float):
                raise TabencError(f"cannot use {operand!r}: {_ADVICE}, on plain numbers")
        arrays = [one.array if isinstance(one, Operand) else one for one in operands]
        return Operand(function(*(arrays[::-1] if reflected else arrays)))

    return method


for _name in ("eq", "ne", "lt", "le", "gt", "ge", "abs", "neg", "invert"):
    setattr(Operand, f"__{_name}__", _method(getattr(operator, f"__{_name}__")))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    setattr(Operand, f"__{_name}__", _method(getattr(operator, f"__{_name}__")))
    setattr(Operand, f"__r{_name}__", _method(getattr(operator, f"__{_name}__"), reflected=True))
    setattr(Operand, f"__i{_name}__", _method(getattr(operator, f"__i{_name}__")))
