"""Draw learning_curves.svg from learning_curves.csv, in this folder."""

import pandas as pd
import seaborn as sns

TITLES = {
    "synthetic": "Generated tables",
    "lookups": "WikiSQL: made-up first",
    "wikisql": "WikiSQL: then real",
}

curves = pd.read_csv("learning_curves.csv")
looks = {"kind": "line", "marker": "o", "height": 2.8, "facet_kws": {"sharex": False}}
grid = sns.relplot(curves, x="step", y="validation_accuracy", hue="M", col="experiment", **looks)
for name, axes in grid.axes_dict.items():
    rule = curves[curves["experiment"] == name]["strongest_rule"].iloc[0]
    axes.axhline(rule, color="grey", ls="--")
    axes.set(title=TITLES[name], xlim=(0, None), ylim=(0, 104))
grid.set_axis_labels("Step", "Validation accuracy (%)")
footer = "bart-base, scaled down, one seed. Dashed: the strongest known rule."
grid.figure.supxlabel(footer, y=-0.04, size=9)
grid.savefig("learning_curves.svg", metadata={"Date": None})
