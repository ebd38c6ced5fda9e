"""Look-ups with decoys: each value of the condition also stands where the query does not ask.

All the decoys of a query are in one column, so only its name tells the condition's column from it.
With `every_row`, the values that are not sought have decoys too, so none gives the query away.
"""

from tabenc.core.errors import TabencError
from tabenc.data.draws import Draws
from tabenc.data.synthetic import cells
from tabenc.data.synthetic.settings import Settings, too_few_tables


def draw(
    settings: Settings, key: str, height: int, header: list[str], repetition: float, template: str
) -> tuple[list[list[int]], str]:
    """A table of the wanted split, and a query of that template whose decoys it holds."""
    draws = Draws(f"{key}/decoys")
    for rows in cells.candidates(settings, key, height, len(header), repetition):
        selected, compared, third = draws.sample(range(len(header)), 3)
        present = [row[compared] for row in rows if row[compared] != cells.EMPTY]
        count = draws.choice((1, 2, 3)) if template == "in" else 1
        values = [draws.choice(present) for _ in range(count)]
        distinct = list(dict.fromkeys(values))
        # A row with no cell to select would add nothing to a wrong answer.
        free = [
            number
            for number, row in enumerate(rows)
            if row[compared] not in values and row[selected] != cells.EMPTY
        ]
        if len(free) < len(distinct):
            continue
        decoys = dict(zip(draws.sample(free, len(distinct)), distinct, strict=True))
        if settings.decoys == "every_row":
            unsought = [value for value in dict.fromkeys(present) if value not in values]
            left = [number for number in range(height) if number not in decoys]
            decoys.update(zip(draws.sample(left, len(unsought)), unsought, strict=True))
            if any(rows[number][compared] == value for number, value in decoys.items()):
                continue
        for number, value in decoys.items():
            rows[number][third] = value
        if cells.split_of(rows) == settings.split:
            listed = ", ".join(map(str, values))
            test = f"IN ({listed})" if template == "in" else f"= {listed}"
            return rows, f"SELECT {header[selected]} FROM w WHERE {header[compared]} {test}"
    raise TabencError(too_few_tables(height, len(header), settings.values))
