"""A user's style file and labels, as the files of figures and tables show them."""

from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest
import tiny
from matplotlib.figure import Figure
from report_checks import layout_faults
from simulated_study import SMALL, score, simulate, synthetic

from tabenc.analysis.analyse import analyse
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.analysis import Analysis
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.figures import restyle, style, style_file
from tabenc.figures.drawn import Block, Drawn, Strong
from tabenc.figures.labels import labelled
from tabenc.figures.render import draw_one
from tabenc.pipeline.plan import ITEMS, Plan

TAPAS, TAPEX, WITH_M3 = "T0-M0-TPE-B0-E1", "T1-M0-TPE-B0-E0", "T2-M3-TPE-B1-E1"
LABELS = {"tapas": "_a $x^2$ 5% <b>", WITH_M3.lower(): "=cmd, and as long as it may be"}
STYLE = """\
# A comment, and a blank line.

font.family: serif
font.size: 10  # tabenc's is 8
ytick.labelsize: 7.5
text.color: fefefe
figure.facecolor: "#010203"
axes.facecolor: 040506
axes.prop_cycle: cycler(color=['aa0001', 'aa0002']) + cycler(linestyle=['-', ':'])
lines.linewidth: 3  # tabenc's is 1.5
"""


def config(**analysis):
    recipe = {"steps": 200, "validate_every": 100}
    encodings = [TAPAS, TAPEX, WITH_M3]
    experiment = synthetic(10, "in_domain", encodings=encodings, model=SMALL, recipe=recipe)
    return {"experiments": {"a": experiment}, "analysis": analysis}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    study = Study.check(config(), "test")
    folder = simulate(tmp_path_factory.mktemp("restyled"), study)
    score(study, folder)
    analyse(study, folder)
    return folder


def read(text, tmp_path):
    (path := tmp_path / "mine.mplstyle").write_text(text)
    return style_file.read(path)


def draw(folder, stem, settings=None, **analysis):
    """The text of the item's SVG or LaTeX file."""
    draw_one(Study.check(config(**analysis), "test"), folder, ITEMS[stem], settings or {})
    return ITEMS[stem].file(folder, ".svg" if ITEMS[stem].kind == "figure" else ".tex").read_text()


def texts(svg):
    """The CSS of each text."""
    return {one.text: one.get("style") for one in ElementTree.XML(svg).iterfind(".//{*}text")}


def test_a_style_takes_effect_and_leaves_no_trace(folder, tmp_path):
    plain, styled = draw(folder, "ranking"), draw(folder, "ranking", read(STYLE, tmp_path))
    css = texts(styled)
    assert all("DejaVu Serif" in one for one in css.values())
    assert " 10px" in css["Accuracy (%)"] and " 8.75px" in css["shortcut"]
    assert " 7.5px" in next(css[text] for text in css if TAPAS in text)
    assert "#fefefe" in css["Accuracy (%)"]
    assert "fill: #010203" in styled and "fill: #040506" in styled
    # The two masks that were run take the two colours, and the lines are twice as wide.
    assert "stroke: #aa0001; stroke-width: 2.6" in styled and "stroke: #aa0002" in styled
    for colour in (style.COLOURS["M0"], style.COLOURS["M3"], *style.SHADES.values()):
        assert colour.lower() not in styled
    assert layout_faults(folder) == []
    assert draw(folder, "ranking") == plain


def test_levels_beyond_a_short_cycle_keep_colours_of_their_own(folder):
    results = AnalysedStudy(Study.check(config(), "test"), folder)
    with restyle.styled({"axes.prop_cycle": f"cycler(color=['{style.COLOURS['M3']}'])"}):
        colours = style.palette(results)
    assert colours["M0"] == style.COLOURS["M3"].lower()
    assert len({colours[f"M{number}"].lower() for number in range(7)}) == 7


def test_labels_are_text_in_figures_and_tables_and_the_data_keeps_codes(folder):
    svg = draw(folder, "ranking", labels=LABELS)
    assert set(LABELS.values()) <= {text.removesuffix(" †") for text in texts(svg)}
    assert TAPAS not in svg and WITH_M3 not in svg and TAPEX in svg
    assert layout_faults(folder) == []
    table = draw(folder, "accuracies", labels=LABELS)
    assert r"\_a \$x\textasciicircum{}2\$ 5\% \textless{}b\textgreater{} " in table
    assert "=cmd" in table and table.count("-{}TPE") == 1
    for file in (folder.figures / "ranking.csv", folder.tables / "accuracies.csv"):
        assert TAPAS in file.read_text() and "cmd" not in file.read_text()


def test_a_code_is_replaced_once_wherever_a_drawer_puts_it():
    label, longer = f"{TAPAS} (ours)", f"{TAPAS}0"
    figure = Figure()
    left, right = figure.subplots(1, 2, sharey=True)
    left.barh([TAPAS, longer], [1, 2], label=TAPAS)
    left.legend()
    right.annotate("T0-M0-\nTPE-B0-E1, seed 0", (0, 0))
    right.set_title(f"best: {TAPAS}", loc="left")
    block = Block(TAPAS, [TAPAS], [[Strong(f"{TAPAS} †")]], anchors=[TAPAS])
    with restyle.styled({}):
        drawn = Drawn(None, figure, [block], TAPAS, TAPAS, TAPAS)
        drawn = labelled(drawn, Analysis(labels={"TAPAS": label}))
    assert [tick.get_text() for tick in left.get_yticklabels()] == [label, longer]
    assert left.get_legend().texts[0].get_text() == label
    assert right.texts[0].get_text() == f"{label}, seed 0"
    assert right.get_title("left") == f"best: {TAPAS}\n(ours)"
    assert drawn.blocks == [Block(label, [label], [[f"{label} †"]], anchors=[TAPAS])]
    assert isinstance(drawn.blocks[0].rows[0][0], Strong)
    assert drawn.note == drawn.warning == drawn.alt == label


@pytest.mark.parametrize(
    ("labels", "named"),
    [
        ({"MATE": "x"}, "MATE"),
        ({"T0-M0": "x"}, "T0-M0"),
        ({"TAPAS": "Ours", "TAPEX": "ours "}, "TAPAS and TAPEX"),
        ({"TAPAS": "x", TAPAS: "y"}, f"TAPAS and {TAPAS}"),
        ({"TAPAS": "Tapex"}, "Tapex"),
        ({"TAPAS": " "}, "TAPAS"),
        ({"TAPAS": "x" * 31}, "30"),
        ({"TAPAS": "a\x07"}, "TAPAS"),
    ],
)
def test_a_mistaken_label_is_refused(labels, named):
    with pytest.raises(TabencError, match=rf"analysis\.labels: .*{named}"):
        Study.check(config(labels=labels), "test")


@pytest.mark.parametrize(
    "line",
    [
        "font.size 9",
        "font.sise: 9",
        "font.size: big",
        "font.size: 0",
        "font.family: sans-serif",
        "axes.facecolor: #eeeeee",
        'axes.facecolor: "#eeeeee',
        "image.cmap: no_such_map",
        "axes.prop_cycle: cycler(color=['no colour'])",
        "axes.prop_cycle: cycler(color=['r'.lower()])",
        "axes.prop_cycle: cycler(color=[x for x in 'rgb'])",
    ],
)
def test_a_bad_line_is_named(line, tmp_path):
    with pytest.raises(TabencError, match=r"mine\.mplstyle, line 2: "):
        read(f"font.family: serif\n{line}\n", tmp_path)


def test_a_missing_or_binary_file_stops_the_plan(tmp_path):
    (tmp_path / "binary").write_bytes(b"\xff\xfe\x00")
    for name in ("missing", "binary"):
        given = tiny.config() | {"analysis": {"style": str(tmp_path / name)}}
        with pytest.raises(TabencError, match=rf"analysis\.style: .*{name}"):
            Plan.make(given, Path("tiny.yaml"))


def test_settings_that_would_run_code_or_read_names_as_latex_are_left_out(tmp_path, caplog):
    unused = {"backend": "module://mine", "figure.hooks": "mine:hook", "text.usetex": "True"}
    unused |= {"text.parse_math": "True", "axes.formatter.use_mathtext": "True"}
    lines = [f"{key}: {value}" for key, value in unused.items()] + ["font.family: No Such Font"]
    with restyle.styled(read("\n".join(lines), tmp_path)) as own:
        assert list(own) == ["font.family"]
        assert not any(matplotlib.rcParams[key] for key in unused if key != "backend")
        assert matplotlib.rcParams["font.family"] == ["DejaVu Sans"]
    assert all(name in caplog.text for name in [*unused, "No Such Font"])


def test_the_styles_that_come_with_matplotlib_are_read_as_it_reads_them():
    paths = sorted(Path(matplotlib.get_data_path(), "stylelib").glob("*.mplstyle"))
    assert len(paths) > 20
    for path in paths:
        theirs = matplotlib.rc_params_from_file(path, use_default_template=False)
        assert matplotlib.RcParams(style_file.read(path)) == theirs, path
