"""The figures in docs/data.md that take too long for a test. Give the folder of public data."""

import resource
import sys
from pathlib import Path
from time import process_time

from tabenc.config.run import Model
from tabenc.config.sources import Synthetic
from tabenc.data.datasets.convert import DATASETS, SPLITS
from tabenc.data.synthetic import Generator
from tabenc.encoding.grid import LEVELS, Encoding
from tabenc.tokens.answers import target_ids
from tabenc.tokens.reader import Reader

ARCHIVES = {"wikisql": "wikisql/data.tar.bz2", "wtq": "wtq/WikiTableQuestions.zip"}


def stream():
    start = process_time()
    count = sum(1 for _ in Generator(Synthetic(synthetic="train", n=1_600_000)))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{count:,} synthetic examples: {process_time() - start:.0f} s, {megabytes:.0f} MB")


def encode(name, archive):
    examples = [example for split in DATASETS[name](archive, SPLITS).values() for example in split]
    for markers in LEVELS["T"]:
        reader = Reader.load(Encoding(markers, "M0", "CPE", "B0", "E1"), Model(max_tokens=1024))
        start = process_time()
        sizes = [(one.full_length, one.dropped_rows) for one in map(reader.input, examples)]
        long = sum(len(target_ids(reader.tokenizer, e.answers)) > 128 for e in examples)
        print(
            f"{name} {markers}: {len(examples) / (process_time() - start):,.0f} a second; "
            f"{sum(dropped > 0 for _, dropped in sizes):,} of {len(examples):,} lose rows; "
            f"the longest has {max(sizes)[0]:,} tokens; {long} long answers"
        )


if __name__ == "__main__":
    stream()
    for name, archive in ARCHIVES.items():
        encode(name, Path(sys.argv[1], archive))
