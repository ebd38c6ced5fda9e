"""A level that draws random numbers is refused at once: its model could not be loaded again."""

import pytest

from tabenc import plugins
from tabenc.core.errors import TabencError

HEADER = "import random\nfrom tabenc.extend import *\ncoin = random.Random(0)\n"


@pytest.mark.parametrize(
    "level",
    [
        'embeddings("E7", lambda token: token.row + coin.randrange(2))',
        'mask("M7", either_global, same_cell, lambda a, b: a.row + b.row > coin.randrange(2))',
        'relations("B7", lambda a, b: a.row == b.row + coin.randrange(2))',
    ],
)
def test_a_level_that_tosses_a_coin_is_refused(tmp_path, level):
    (tmp_path / "own.py").write_text(HEADER + level)
    with pytest.raises(TabencError, match=r"line 4: .*random"):
        plugins.load([tmp_path / "own.py"])
