"""Draw the README's picture from relations/scores.csv."""

from pathlib import Path

import pandas as pd
from matplotlib import pyplot as plt

HERE = Path(__file__).resolve().parent
ROWS = {"in_domain": "6–8", **{f"rows_{rows}": str(rows) for rows in (16, 32, 64, 128)}}
# By experiment and level of B, a name and a colour.
MODELS = {
    ("longer", "BMATCH"): ("BMATCH, 3,500 steps", "#0072B2"),
    ("biases", "BMATCH"): ("BMATCH", "#56B4E9"),
    ("biases", "BNOBALANCE"): ("BMATCH without balance", "#009E73"),
    ("biases", "B1"): ("the paper's bias, B1", "#D55E00"),
}
RULE = {"color": "#555555", "linestyle": "--", "linewidth": 1}


def main() -> None:
    scores = pd.read_csv(HERE / "relations/scores.csv")
    shortcuts = scores.groupby("test_set")["shortcut"].first()
    plt.rcParams |= {"font.size": 9, "svg.hashsalt": "relations"}
    figure, (taller, decoys) = plt.subplots(
        1, 2, figsize=(8, 3.2), width_ratios=[3, 1], sharey=True, layout="constrained"
    )
    for place, ((experiment, bias), (name, colour)) in enumerate(MODELS.items()):
        runs = scores[(scores["experiment"] == experiment) & (scores["B"] == bias)]
        seeds = runs.pivot(index="test_set", columns="seed", values="accuracy")
        by_rows = seeds.loc[list(ROWS)].set_axis(list(ROWS.values()))
        taller.plot(by_rows.mean(axis=1), color=colour, label=name)
        taller.plot(by_rows, ".", color=colour, markersize=4, alpha=0.6)
        decoys.bar(place, seeds.loc["decoys"].mean(), color=colour, alpha=0.5)
        decoys.plot([place] * seeds.shape[1], seeds.loc["decoys"], ".", color=colour, markersize=4)
    taller.plot(list(ROWS.values()), shortcuts[list(ROWS)], label="the report's shortcut", **RULE)
    decoys.axhline(shortcuts["decoys"], **RULE)
    taller.set(xlabel="Rows of the test tables (training has up to 8)", ylim=(0, 103))
    taller.set(ylabel="Accuracy (%)", title="The paper's queries")
    decoys.set(xticks=[], title="Look-ups with decoys")
    for axes in (taller, decoys):
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        loc="outside right center", frameon=False, title="After 1,500 steps, unless named"
    )
    figure.savefig(HERE.parents[1] / "docs/images/relations.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
