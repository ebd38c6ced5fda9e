"""How large a user's file may be, once it is unpacked."""

from typing import NamedTuple

from tabenc.core.errors import TabencError
from tabenc.core.table import MAX_BYTES


class Limit(NamedTuple):
    subject: str
    cells: int
    size: int  # in bytes, or in characters once it is text
    remedy: str

    def require(self, place: object, cells: int = 0, size: int = 0) -> None:
        if cells > self.cells or size > self.size:
            limit = f"{self.cells:,} cells" if cells > self.cells else f"{self.size // 10**6:,} MB"
            raise TabencError(f"{place}: {self.subject} over the limit of {limit}; {self.remedy}")


# Only the cells below the header count.
TABLE = Limit(
    "the table is", 1_000_000, MAX_BYTES, "keep only the rows and columns that the questions need"
)
# A sheet of questions or of scores, and all the tables that such a sheet holds in its cells.
SHEET = Limit("the sheet is", 20_000_000, MAX_BYTES, "keep fewer rows or columns, or use JSONL")
INLINE_TABLES = Limit(
    "its tables are", 100_000_000, 2_000_000_000, "keep each in a file, and give its path"
)
