"""Hold benchmarks against the project's speed targets. Exits with 1 unless all are met.

python tools/targets.py cpu results/reference
python tools/targets.py gpu results/bench-gpu --small results/small
"""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd
import typer

from tabenc.config.load import read_yaml
from tabenc.config.study import Study
from tabenc.core.files import read_json

ROOT = Path(__file__).resolve().parents[1]
MASKS = ("M1", "M2", "M3", "M4", "M5", "M6")
PASSES = ("forward", "backward")
SHORT, LONG = (128, 256, 512, 1024), (2048, 4096, 8192, 16384)
SETTING = ["file", "mask", "tokens", "pass", "batch_size"]
NOT_MEASURED = float("nan")


class Target(NamedTuple):
    work: str
    measured: float
    least: float = -float("inf")
    most: float = float("inf")
    unit: str = "×"

    @property
    def met(self) -> bool:
        return self.least <= self.measured <= self.most

    def __str__(self) -> str:
        bound = f"at least {self.least:g}" if self.least > 0 else f"at most {self.most:g}"
        figure = f"{self.measured:.3g}{self.unit}, {'met' if self.met else 'MISSED'}"
        found = "not measured" if pd.isna(self.measured) else figure
        return f"| {self.work} | {bound}{self.unit} | {found} |"


def read(folder: Path, subject: str, device: str) -> pd.DataFrame:
    """The rows that were measured on that kind of device."""
    files = [pd.read_csv(path).assign(file=path.name) for path in folder.glob(f"{subject}*.csv")]
    kind = "cpu" if device == "cpu" else "cuda"
    files = [rows for rows in files if "device" in rows and (rows["device"] == kind).all()]
    if not files:
        raise SystemExit(
            f"{folder} has no {subject}*.csv whose device column is {kind}; "
            "run make bench-cpu or make test-gpu"
        )
    return pd.concat(files, ignore_index=True)


def worst(rows: pd.DataFrame, column: str, *wanted: Sequence[object]) -> float:
    """Over these masks, lengths and passes. If one of them is missing, nothing is known."""
    found = rows.groupby(["mask", "tokens", "pass"])[column].min()
    return found.reindex(list(product(*wanted))).min(skipna=False)


def attention(rows: pd.DataFrame, device: str) -> Iterator[Target]:
    plain = rows.query("not bias and dropout == 0 and heads == 12 and width == 64 and columns == 8")
    sparse = plain.query("kernel == 'sparse'")
    if device == "cpu":
        for name in PASSES:
            speedup = worst(sparse, "speedup", ["M3"], [8192], [name])
            yield Target(f"M3 at 8,192 tokens against SDPA, {name}", speedup, 10)
        for name in PASSES:
            half, whole = (worst(sparse, "peak_mib", ["M3"], [n], [name]) for n in (4096, 8192))
            yield Target(f"Its memory against that at 4,096, {name}", whole / half, most=2)
    else:
        for name, least in zip(PASSES, (25, 16), strict=True):
            speedup = worst(sparse, "speedup", ["M3", "M5", "M6"], [16384], [name])
            yield Target(f"M3, M5 and M6 at 16,384 tokens against SDPA, {name}", speedup, least)
        speedup = worst(sparse, "speedup", ["M1", "M2", "M4"], [16384], PASSES)
        yield Target("M1, M2 and M4 at 16,384 tokens against SDPA", speedup, 5)
        flex = plain.query("implementation == 'flex'")
        both = sparse.merge(flex, on=SETTING, suffixes=("", "_flex"))
        both["lead"] = both["speedup"] / both["speedup_flex"].clip(lower=1)
        lead = worst(both, "lead", MASKS, LONG, PASSES)
        yield Target("Every mask from 2,048 tokens against the better of SDPA and Flex", lead, 1)


def choice(rows: pd.DataFrame) -> Target:
    """For inference, for the forward pass of training, and for both of its passes together."""
    chosen = rows.query("implementation == 'tabenc'").dropna(subset="speedup")
    # Where the choice is dense it runs the baseline's own code, and a difference is noise.
    dense_ms = chosen["median_ms"] * chosen["speedup"].where(chosen["kernel"] == "sparse", 1)
    times = chosen.assign(dense_ms=dense_ms).sort_values("pass", ascending=False)
    works = times.groupby(["file", "mask", "tokens", "batch_size", times["pass"] == "inference"])
    sums = works[["median_ms", "dense_ms"]].cumsum()
    covered = pd.notna(worst(chosen, "speedup", MASKS, SHORT, PASSES))
    slowest = (sums["median_ms"] / sums["dense_ms"]).max() if covered else NOT_MEASURED
    how = "at worst" if (chosen["kernel"] == "sparse").any() else "which it took throughout"
    return Target(f"The time of `auto` against dense attention, {how}", slowest, most=1.1)


def training(rows: pd.DataFrame, device: str) -> Iterator[Target]:
    own = rows.query("backbone == 'facebook/bart-base' and batch_size == 8")
    own = own[own["implementation"].str.startswith("tabenc")]
    speedups = own.groupby("implementation")["speedup"].min()
    fastest = speedups.idxmax() if len(speedups) else "tabenc"
    work = f"A step of bart-base against stock Transformers, as `{fastest}`"
    yield Target(work, speedups.max(), 3 if device == "cpu" else 8)
    if device == "cpu":
        over_tuned = own.groupby("precision")["speedup_over_tuned"].min().to_dict()
        for precision, speedup in (over_tuned or {"fp32": NOT_MEASURED}).items():
            work = f"The same against `stock-tuned`, in {precision}"
            yield Target(work, speedup, 2.5 if precision == "bf16" else 1.3)

    paper = Study.check(read_yaml(ROOT / "config.yaml"), "config.yaml").experiments["synthetic"]
    recipe, counts = paper.recipe, {name: one.n or 0 for name, one in paper.data.splits.items()}
    validations = (recipe.patience or 0) + 1  # of the shortest run, where testing weighs the most
    decoded = validations * counts.pop("validation") + sum(counts.values())
    decoding = decoded * own["decode_ms"]
    share = 100 * decoding / (decoding + validations * recipe.validate_every * own["median_ms"])
    yield Target("Validation and testing, estimated share of a run", share.max(), most=10, unit="%")


def small_preset(folder: Path) -> Iterator[Target]:
    """Its time runs from the first plan to the report, so pauses count."""
    minutes = best = NOT_MEASURED
    if (report := folder / "report.html").exists():
        scores = pd.read_csv(folder / "scores.csv").query("test_set == 'in_domain'")
        best = scores["accuracy"].max()
        if scores["encoding"].nunique() == 120:
            began = min(read_json(path)["planned"] for path in folder.glob("runs/*/*/*/run.json"))
            minutes = (report.stat().st_mtime - began) / 60
    yield Target("The `small` preset", minutes, most=60, unit=" min")
    yield Target("Its best encoding, in domain", best, 90, unit="%")


def main(device: Literal["cpu", "gpu"], folder: Path, small: Path = Path("results/small")) -> None:
    timings, steps = read(folder, "attention", device), read(folder, "train", device)
    targets = [*attention(timings, device), choice(timings), *training(steps, device)]
    targets += small_preset(small) if device == "gpu" else ()
    print(f"On {'; '.join(pd.concat([timings, steps])['hardware'].unique())}:\n")
    print("| Work | Target | Measured |", "|---|---|---|", *targets, sep="\n")
    raise SystemExit(0 if all(target.met for target in targets) else 1)


if __name__ == "__main__":
    typer.run(main)
