"""Print the time and the peak memory of `tabenc ask` on a table of 2,000 rows and 8 columns.

python tests/models/measure_ask.py MODEL
"""

import csv
import random
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HEADER = ["Name", "Team", "City", "Position", "Year", "Games", "Goals", "Points"]


def table(rows: int) -> list[list[object]]:
    draw = random.Random(0)

    def name() -> str:
        return "".join(draw.choices("abcdefghiklmnoprstu", k=7)).title()

    return [
        [f"{name()} {name()}", name(), name(), name(), *draw.sample(range(3000), 4)]
        for _ in range(rows)
    ]


if __name__ == "__main__":
    rows = table(2000)
    player, _, city, *_ = rows[1500]
    with TemporaryDirectory() as folder:
        with (path := Path(folder, "table.csv")).open("w", newline="") as file:
            csv.writer(file).writerows([HEADER, *rows])
        command = [sys.executable, "-m", "tabenc", "ask", sys.argv[1], path]
        given = subprocess.check_output([*command, f"What is the city of {player}?"], text=True)
    used, answers = resource.getrusage(resource.RUSAGE_CHILDREN), given.splitlines()
    print(f"{used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss * 1024 / 1e6:,.0f} MB")
    print(f"the answer is {city}, and the model gave {len(answers)}: {answers[:5]}")
