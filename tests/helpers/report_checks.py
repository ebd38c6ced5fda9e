"""What must hold for the report of any study."""

import html
import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from itertools import combinations

import pytest
from simulated_study import score

from tabenc.analysis.analyse import analyse
from tabenc.figures import catalogue
from tabenc.figures import render as figures
from tabenc.report.page import write_report

DESKTOP = {"width": 1366, "height": 900}
WORD = re.compile(r'<word xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)</word>')


def program(*names):
    for name in names:
        if found := shutil.which(name):
            return found
    return pytest.skip(f"{names[0]} is not installed")


def make_report(study, folder, without=()):
    """Returns the index of items, once every declared file is seen to be there."""
    score(study, folder, without)
    for stage in (analyse, figures.draw, write_report):
        stage(study, folder)
    return complete_index(folder)


def make_draft(study, folder, without=(), pdf=(), svg=()):
    """Every figure is made, but only these stems are written, and only the PDFs laid out.

    That is most of the stage's time. The small report writes them all.
    """
    stubs = []

    def save(figure, item, folder):
        wanted = [
            suffix for suffix, stems in {".pdf": pdf, ".svg": svg}.items() if item.stem in stems
        ]
        for suffix in {".pdf", ".svg"} - set(wanted):
            stubs.append(item.file(folder, suffix))
            stubs[-1].write_text("<svg>a figure that no test looks at</svg>")
        if item.stem not in pdf:  # tests read an SVG's text and colours, which need no layout
            figure.set_layout_engine(None)
        if wanted:
            patch.setattr(figures, "UNDATED", {suffix: {} for suffix in wanted})
            really_save(figure, item, folder)

    with pytest.MonkeyPatch.context() as patch:
        really_save = figures._save
        patch.setattr(figures, "_save", save)
        index = make_report(study, folder, without)
    for file in stubs:
        file.unlink()
    return index


def complete_index(folder):
    for item in catalogue.ITEMS:
        for file in [*item.files(folder), item.caption_file(folder)]:
            assert file.stat().st_size > 20, file
    return json.loads(catalogue.index(folder).read_text())["items"]


def undrawn(index):
    return {stem for stem, entry in index.items() if entry["needs"]}


def words(pdf):
    """The page's size, and each word with its box, as a PDF reader finds them."""
    command = [program("pdftotext"), "-bbox", pdf, "-"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    size = re.search(r'<page width="(.*?)" height="(.*?)"', text).groups()
    boxes = [(html.unescape(word), *map(float, box)) for *box, word in WORD.findall(text)]
    return tuple(map(float, size)), boxes


def text_of(folder, stem):
    return " ".join(word for word, *_ in words(folder.figures / f"{stem}.pdf")[1])


def layout_faults(folder):
    """The words of each figure that overlap or reach its edge, and sizes unfit for a paper."""
    faults = [
        (svg.stem, size)
        for svg in folder.figures.glob("*.svg")
        for size in re.findall(r"font(?:-size)?:[^;\"]*?([\d.]+)px", svg.read_text())
        if float(size) < 7
    ]
    for pdf in sorted(folder.figures.glob("*.pdf")):
        (width, height), boxes = words(pdf)
        assert boxes and width <= 7 * 72, pdf
        for word, left, top, right, bottom in boxes:
            if min(left, top, width - right, height - bottom) < 0.5:
                faults.append((pdf.stem, word))
        for a, b in combinations(boxes, 2):
            across, down = min(a[3], b[3]) - max(a[1], b[1]), min(a[4], b[4]) - max(a[2], b[2])
            if across > 0.5 and down > 2:  # a box is taller than its letters
                faults.append((pdf.stem, a[0], b[0]))
    return faults


def compile_tables(folder, into, paper="letterpaper"):
    """The text of a two-column article with every table and the methods. Nothing may overflow."""
    files = [folder.methods, *sorted(folder.tables.glob("*.tex"))]
    (into / "all.tex").write_text(
        rf"\documentclass[twocolumn,{paper}]{{article}}\usepackage[margin=1in]{{geometry}}"
        r"\usepackage{array,booktabs,longtable,graphicx}\begin{document}"
        + "".join(f"\n\\input{{{file}}}\\clearpage" for file in files)
        + r"\end{document}"
    )
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    result = subprocess.run(command, cwd=into, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    assert re.findall("(?:Overfull|.*too large).*", result.stdout) == [], result.stdout
    command = [program("pdftotext"), "-raw", "all.pdf", "-"]
    return " ".join(subprocess.check_output(command, cwd=into, text=True).split())


def warnings_in(report):
    """The text of each warning on the page, by the CSS class that names its kind."""
    found = {}
    pattern = r'<(p|details) class="warning (\w+)">(.*?)</\1>'
    for _, kind, text in re.findall(pattern, report.read_text(), re.DOTALL):
        found[kind] = found.get(kind, "") + html.unescape(re.sub("<[^>]*>", "", text))
    return found


def is_tagged_as_scaled_down(report):
    header = re.search("<header>(.*?)</header>", report.read_text(), re.DOTALL)[1]
    return 'class="tag"' in header


@contextmanager
def opened(browser, report, **settings):
    """The page in Chromium, offline. It may log nothing, and ask for no other file."""
    with browser.new_context(**{"offline": True, "viewport": DESKTOP} | settings) as context:
        page = context.new_page()
        faults, requests = [], set()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: requests.add(request.url))
        page.goto(report.as_uri())
        yield page
    assert faults == []
    assert {url for url in requests if not url.startswith("data:")} == {report.as_uri()}


def page_faults(page):
    """Links that lead nowhere, verdicts that their rows do not bear out, and bare figures."""
    faults = page.evaluate(
        """[...document.querySelectorAll('a[href^="#"]')].map(link => link.getAttribute('href'))
        .filter(target => !document.getElementById(target.slice(1)))"""
    )
    faults += page.evaluate("[...document.images].map(i => i.alt).filter(alt => !/\\d/.test(alt))")
    faults += [text for text in page.locator(".finding").all_inner_texts() if "<" in text]
    for claim in page.locator("#claims tr").all():
        evidence = claim.locator("div.quiet").inner_text()
        if not claim.locator("a:text-is('figure')").count():
            faults.append(("no figure", evidence))
        for link in claim.locator("a:text-is('numbers')").all():
            row = page.locator(f'[id="{link.get_attribute("href")[1:]}"]').inner_text()
            stated = evidence.partition(" = ")[2].split(";")[0].split(", against")[0]
            if missing := [x for x in re.findall(r"[+−]?\d+\.\d+", stated) if x not in row]:
                faults.append((evidence, missing))
    return faults
