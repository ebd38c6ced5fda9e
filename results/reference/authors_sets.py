"""Write the paper's four test sets, from its authors' files of every table size.

FOLDER holds those as EXAMPLES files: structure, consistency_r20, consistency_r40 and compositional,
each ending in .jsonl.gz. Each has 25 examples for every size from 4 × 4 to 12 × 12.
"""

import argparse
from pathlib import Path

from tabenc.core.table import Example
from tabenc.data.examples import read_examples, write_examples

TRAINED = {6, 7, 8}  # the numbers of rows and of columns in training


def sets_of(folder: Path) -> dict[str, list[Example]]:
    """The examples of each set. Only `structure` has sizes that training lacks, on both sides."""

    def read(*names: str) -> list[Example]:
        return [one for name in names for one in read_examples(folder / f"{name}.jsonl.gz")]

    def sizes(example: Example) -> set[int]:
        return {len(example.table.rows), len(example.table.header)}

    plain, repeating = read("structure"), read("consistency_r20", "consistency_r40")
    return {
        "in_domain": [one for one in plain if sizes(one) <= TRAINED],
        "structure": [one for one in plain if not sizes(one) & TRAINED],
        "consistency": [one for one in repeating if sizes(one) <= TRAINED],
        "compositional": [one for one in read("compositional") if sizes(one) <= TRAINED],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    for name, examples in sets_of(parser.parse_args().folder).items():
        write_examples(Path("authors", f"{name}.jsonl"), examples)
