"""Generated questions that look a value up in real tables, to pre-train a model on."""

from collections.abc import Callable, Iterable, Iterator

from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Selection, Table
from tabenc.data.draws import Draws

# The size of a question's table: a small one is learnt sooner and costs less.
MOST_ROWS, MOST_COLUMNS = 5, 6
LONGEST_CELL = 60  # the most characters in a condition's value or in an answer
ATTEMPTS = 100  # the most attempts at one question, for each table
# A question's frame, and how it words each condition.
WORDINGS = [
    ("What is the {asked} when {conditions}?", "{name} is {value}"),
    ("What was the {asked} where {conditions}?", "the {name} was {value}"),
    ("Which {asked} has {conditions}?", "a {name} of {value}"),
    ("What {asked} had {conditions}?", "{value} as the {name}"),
    ("When {conditions}, what is the {asked}?", "the {name} is {value}"),
    ("Name the {asked} for {conditions}", "{name} {value}"),
    ("What is the {asked} of {conditions}?", "{value}"),
    ("For {conditions}, what was the {asked}?", "the {value} {name}"),
]
Writer = Callable[[str, Table, Draws], Example | None]  # a question with that id, if one fits


def generate_lookups(examples: Iterable[Example], count: int, seed: int) -> Iterator[Example]:
    """`count` look-ups, each in some rows and columns of one of the examples' tables."""
    needs = f"two columns with different names, and cells of 1 to {LONGEST_CELL} characters"
    return generate("lookup", _lookup, needs, examples, count, seed)


def generate(
    kind: str, write: Writer, needs: str, examples: Iterable[Example], count: int, seed: int
) -> Iterator[Example]:
    """`count` questions of one kind about excerpts of the tables. `needs` says what one takes."""
    tables = list({repr(example.table): example.table for example in examples}.values())
    for number in range(count):
        name, draws = f"{kind}-{number}", Draws(f"{kind}/{seed}/{number}")
        excerpts = (_excerpt(draws.choice(tables), draws) for _ in range(ATTEMPTS * len(tables)))
        found = next(filter(None, (write(name, table, draws) for table in excerpts)), None)
        if found is None:
            raise TabencError(f"{kind}s: these tables give too few questions. One needs {needs}")
        yield found


def _excerpt(table: Table, draws: Draws) -> Table:
    """Some of its rows and columns, each in a random order."""
    width = len(table.header)
    columns = draws.sample(range(width), min(width, MOST_COLUMNS))
    rows = draws.sample(table.rows, min(len(table.rows), 2 + draws.below(MOST_ROWS - 1)))
    header, *rows = ([row[i] for i in columns] for row in [table.header, *rows])
    return Table(header, rows)


def _lookup(name: str, table: Table, draws: Draws) -> Example | None:
    """A question with one condition or, one time in four, two. None if it would be unclear."""
    cells = [list(map(plain, row)) for row in table.rows]
    chosen = draws.below(len(cells))
    usable = usable_columns(table, chosen)
    if len(usable) < 2:
        return None
    asked, *given = draws.sample(usable, min(len(usable), 2 + (draws.below(4) == 0)))
    frame, condition = draws.choice(WORDINGS)
    values = {i: cells[chosen][i] for i in given}
    if "{name}" not in condition and any(
        cell == value and i != column
        for column, value in values.items()
        for row in cells
        for i, cell in enumerate(row)
    ):
        return None
    rows = tuple(n for n, row in enumerate(cells) if all(row[i] == x for i, x in values.items()))
    answers = [table.rows[row][asked] for row in rows]
    if not all(0 < len(answer.strip()) <= LONGEST_CELL for answer in answers):
        return None
    worded = (condition.format(name=table.header[i], value=table.rows[chosen][i]) for i in given)
    question = frame.format(asked=table.header[asked], conditions=" and ".join(worded))
    return Example(name, table, question, answers, selection=Selection("none", asked, rows))


def usable_columns(table: Table, row: int) -> list[int]:
    """The columns that have a name of their own, and in that row a cell that can be quoted."""
    names = list(map(plain, table.header))
    return [
        i
        for i, cell in enumerate(map(plain, table.rows[row]))
        if names[i] and names.count(names[i]) == 1 and 0 < len(cell) <= LONGEST_CELL
    ]


def plain(text: str) -> str:
    return text.strip().lower()
