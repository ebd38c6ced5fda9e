"""Every figure and table, in the report's order. The Snakefile imports this, so it stays light."""

from pathlib import Path
from typing import Literal, NamedTuple

from tabenc.config.folder import Folder

FORMAT = 2  # of the index
SUFFIXES = {"figure": (".svg", ".pdf", ".csv"), "table": (".csv", ".tex")}


class Item(NamedTuple):
    category: str
    kind: Literal["figure", "table"]
    stem: str
    title: str
    caption: str
    paper: str = ""  # its name in the paper, if it is there

    def file(self, folder: Folder, suffix: str) -> Path:
        return (folder.figures if self.kind == "figure" else folder.tables) / (self.stem + suffix)

    def files(self, folder: Folder) -> list[Path]:
        """The item's files. All exist after `draw`, even if they only say what the study lacks."""
        return [self.file(folder, suffix) for suffix in SUFFIXES[self.kind]]

    def full_file(self, folder: Folder) -> Path:
        """The path of the full table, which exists only if the table is too long for a page."""
        return self.file(folder, "_full.tex")

    def caption_file(self, folder: Folder) -> Path:
        """The path of the caption, which includes this study's notes, in reStructuredText."""
        return self.file(folder, ".rst")


def index(folder: Folder) -> Path:
    """The path of the index, which holds what the report shows of each item."""
    return folder.figures / "index.json"


def every_file(folder: Folder) -> list[Path]:
    """All that the figures stage writes."""
    files = (file for item in ITEMS for file in (*item.files(folder), item.caption_file(folder)))
    return [index(folder), *files]


RANKING, FACTORS, MODELS = "Ranking", "Factors", "Published models"
GENERALISATION, LEARNING, INPUTS, CHECKS = "Generalisation", "Learning", "Inputs", "Checks"
OF_THE_PAPERS_DATA = (
    *("table8_bias_mask", "figure4_mixability", "figure6_agreement", "templates"),
    "limit_baseline",
)
DIFFERENCES = (
    "Each small point is the difference in accuracy between two encodings that are equal in every "
    "other factor. The diamond is their mean with its 95% interval, and is filled where the "
    "Holm-adjusted p is at most 0.05."
)

# fmt: off
ITEMS = [
    Item(RANKING, "figure", "ranking", "The best encodings",
         "Mean accuracy with a 95% interval, in the colour of the mask. The order is by test "
         "accuracy, so the leaders' figures are somewhat optimistic."),
    Item(RANKING, "table", "shortcuts", "Rules that do not do the task",
         "Accuracy in percent of each rule that applies; the best, in bold, is the test set's "
         "shortcut. An example is hard if every rule gets it wrong."),
    Item(RANKING, "table", "hard_examples", "Which encodings have learnt",
         "Accuracy in percent, also on the examples that every shortcut gets wrong, and the lead "
         "over the best one with its 95% interval. A lead is bold if that encoding has learnt, "
         "which allows for the number of encodings. The CSV has every test set."),
    Item(RANKING, "table", "baselines", "Other systems",
         "Accuracy in percent, and each encoding's paired difference from the other system, with "
         "95% intervals. A difference is bold if its interval leaves out zero, with no correction "
         "for their number. A system's file counts as it is, with no luck of its own training."),
    Item(RANKING, "figure", "table3_grid", "The grid of encodings",
         "Accuracy in percent, averaged over seeds. A dot marks an encoding that was not run, a "
         "cross one whose runs all diverged, and a blank one that is impossible.", "Table 3"),
    Item(RANKING, "table", "table3_values", "The grid of encodings, as numbers",
         "Accuracy in percent, averaged over seeds.", "Table 3"),
    Item(RANKING, "table", "accuracies", "Every encoding on every test set",
         "Accuracy in percent with its 95% interval."),
    Item(RANKING, "table", "slices", "Accuracy by your own columns",
         "Accuracy in percent with its 95% interval, for each "
         "value of the columns in analysis.slices. The shortcut is the whole set's best rule."),
    Item(RANKING, "table", "answer_labels", "Accuracy for each label",
         "Accuracy in percent with its 95% interval, on the examples that have each right answer. "
         "A model that always gives one label scores 100 on it, and 0 on the others."),
    Item(FACTORS, "figure", "variance_shares", "Which factors matter",
         "The share of the variance between runs that each term of the ANOVA explains."),
    Item(FACTORS, "table", "table2_anova", "Share of variance by factor",
         "η² and, in brackets, p for each term of a Type II ANOVA on the runs. Bold marks p ≤ 0.05 "
         "before correction, and a star marks it after Holm's. Unlike the paper's, this p allows "
         "for runs that differ in spread or share a seed.", "Table 2"),
    Item(FACTORS, "table", "effect_sizes", "Effect sizes in full",
         "F is the classical one, but p is not: it divides F by the design effect, has fewer "
         "degrees of freedom, and leaves room for an outcome that no run had. "
         "Partial η² sets a term against the residual alone. ω² removes the share that chance "
         "would give a term, and can be negative. The CSV has every test set and metric."),
    Item(FACTORS, "figure", "figure2_differences", "Masks, positions and embeddings",
         DIFFERENCES, "Figure 2"),
    Item(FACTORS, "figure", "figure5_differences", "Special tokens and bias",
         DIFFERENCES, "Figure 5"),
    Item(FACTORS, "table", "contrasts", "Paired tests",
         "Differences in points of accuracy, with 95% intervals and two-sided tests. Holm's "
         "correction covers the contrasts of one test set; the intervals are not corrected. These "
         "tests use the pairs alone, and the ANOVA's use every run, so their p values differ."),
    Item(FACTORS, "figure", "figure7_positions_embeddings", "Positions by embeddings",
         "Accuracy under each combination of the two.", "Figure 7"),
    Item(FACTORS, "table", "table8_bias_mask", "Bias by mask on the structure set",
         "Mean and sample variance over the runs that have a twin: a run that differs in B alone. "
         "As in the paper, the mean is in percent and the variance is that of accuracy as a "
         "fraction. A verdict on the bias may rest on another test set, and so differ from this.",
         "Table 8"),
    Item(MODELS, "table", "table6_models", "The published models as encodings",
         "TableFormer has B1 here, since the bias defines it; the paper prints B0.", "Table 6"),
    Item(MODELS, "table", "table4_models", "The published models beside the paper's own",
         "This study's accuracy in percent, with 95% intervals.", "Table 4"),
    Item(MODELS, "table", "table7_m1", "Each model with and without M1",
         "Accuracy in percent on the seeds that both have, and the gain with its 95% interval.",
         "Table 7"),
    Item(GENERALISATION, "figure", "figure4_mixability", "Mixability",
         "Accuracy by table size and S, the probability that a cell follows from the one before "
         "it. The frame marks the sizes seen in training. A blank cell has no example.",
         "Figure 4"),
    Item(GENERALISATION, "figure", "figure6_agreement", "Synthetic against real data",
         "Each point is a level: its mean accuracy over the encodings that both experiments have, "
         "divided by the largest on that axis. On the diagonal, the two agree.", "Figure 6"),
    Item(GENERALISATION, "figure", "templates", "Accuracy by query template",
         "The best encoding on that test set, with its 95% interval, and the mean over each "
         "mask's encodings."),
    Item(GENERALISATION, "figure", "table_sizes", "Accuracy by table size",
         "The best encoding on that test set, with its 95% interval, and the mean over each "
         "mask's encodings."),
    Item(GENERALISATION, "table", "answer_lengths", "Larger tables, in two parts",
         "Accuracy in percent with its 95% interval, on answers no longer than any in training and "
         "on longer ones, which also ask for a length that was never learnt. The shortcut is the "
         "best rule on that part, and a bold accuracy clearly beats it."),
    Item(GENERALISATION, "table", "limit_baseline", "The ignore-LIMIT baseline",
         "A solver that ignores LIMIT after WHERE composes nothing, yet answers many compositional "
         "queries. Only accuracy above its own shows composition."),
    Item(GENERALISATION, "table", "shuffles", "Answers that change when a table is shuffled",
         "The percentage of answers that change, among the questions whose right answer does not, "
         "with 95% intervals."),
    Item(GENERALISATION, "figure", "mistakes", "Kinds of mistake",
         "Each encoding's wrong answers by kind, as a percentage of all the answers of its seeds. "
         "The best encoding is at the top. A kind describes the answer, and not its cause."),
    Item(GENERALISATION, "table", "mistake_counts", "Kinds of mistake, as numbers",
         "The percentage of all the answers of an encoding's seeds. Each wrong answer has one "
         "kind, and the commonest is bold. The CSV has the counts, and every test set."),
    Item(GENERALISATION, "table", "sample_errors", "Sample errors",
         "A random draw from the wrong answers of the encoding that ranks first, over all its "
         "seeds."),
    Item(LEARNING, "table", "effect_kinds", "Speed or ability",
         "Whether a contrast's first level learns sooner than its second, and whether it ends "
         "higher; a dash means that these runs cannot tell. Gap is the difference in accuracy as "
         "trained. Final gap is its 95% interval, widened as if any run that has not converged "
         "could yet score 100. The CSV has every test set."),
    Item(LEARNING, "figure", "learning_curves", "Learning curves",
         "Validation accuracy, with the mean of each level as a thick line. A run that stopped "
         "early keeps its last value in the means."),
    Item(LEARNING, "figure", "steps_to_threshold", "Steps to the threshold",
         "The share of runs that have reached the threshold of validation accuracy: Kaplan and "
         "Meier's estimate, with straight lines between validations."),
    Item(LEARNING, "table", "speed_contrasts", "Which levels learn sooner",
         "For each contrast's first and second level: the share of runs that reach the threshold, "
         "and the geometric mean of the steps that they spend below it. Only steps within the "
         "budget count, so where runs fall short a ratio is not that of the steps which they "
         "would need. An interval lets each run pass at any step between two validations. "
         "Bold marks a Holm-adjusted p of at most 0.05."),
    Item(LEARNING, "figure", "compute", "Accuracy against compute",
         "Each point is a run, in the colour of its mask. Its tokens are the examples that it "
         "trained on, times an input's mean length; what a sparse mask saves is not counted. The "
         "line joins the runs that no cheaper run beats, and the best of them are named."),
    Item(INPUTS, "table", "token_cost", "Tokens beside accuracy",
         "For each way of writing the table: the mean length of an input before any shortening, "
         "and the mean accuracy in percent, with its 95% interval where a level has one model. "
         "Only settings and seeds that were run at every level of T count, so that the rows "
         "compare like with like."),
    Item(INPUTS, "figure", "figure3_lengths_speedup", "Input lengths and attention speed-up",
         "The share of test inputs up to each length, before any shortening; and the speed-up of "
         "attention over dense SDPA, where it was benchmarked.", "Figure 3"),
    Item(INPUTS, "table", "shortened", "Shortened inputs and cut answers",
         "Inputs that lost rows to fit max_tokens, and answers that decoding cut at "
         "max_answer_tokens. They are scored like all others. A range covers the runs."),
    Item(INPUTS, "figure", "figure8_masks", "The masks",
         "A query (down) may attend to a key (across) where the square is filled. Drawn by the "
         "code that the models use, for the masks that were run and a table of 3 rows and 3 "
         "columns.", "Figure 8"),
    Item(INPUTS, "figure", "figure9_tokens", "The token layouts",
         "One question and table under the levels of T that were run, with the coordinates and "
         "positions that the model is given.", "Figure 9"),
    Item(CHECKS, "figure", "residuals", "Residuals of the ANOVA",
         "The classical test assumes an even band around zero (left) and a straight line (right). "
         "The p values here do not."),
    Item(CHECKS, "table", "diagnostics", "Checks of the ANOVA",
         "p values, bold at 0.05 or less: normal residuals (Shapiro–Wilk); equal spread "
         "(Breusch–Pagan); no terms left out; no effect of the seed, alone or with a factor. The "
         "last two need several seeds. Where a check fails, the classical p would mislead."),
    Item(CHECKS, "table", "claims", "The paper's claims",
         "This study's verdict on each, by a fixed rule. It holds for this study's models, data "
         "and training."),
]
# fmt: on
