"""Read the page's table of encodings and its picker, and set them against the CSV files."""

import csv
import re

CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"


def statistic(folder, name, experiment):
    with (folder.statistics / f"{name}.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["experiment"] == experiment]


def numbers_in(cell):
    return [float(found.replace("−", "-")) for found in re.findall(r"−?\d+\.\d", cell)]


def as_shown(row, sign=1):
    """A row's value and its bounds, if it has any, to one decimal."""
    value, *bounds = (sign * float(row[key]) for key in ("value", "low", "high") if row[key])
    return [float(f"{number:.1f}") for number in (value, *sorted(bounds))]


def codes_shown(page, table="#accuracies"):
    return page.locator(f"{table} tbody tr:not([hidden]) code").all_text_contents()


def check_the_table(page, folder, experiment, number=0):
    """Each scored model has one row, with the numbers of every test set. Returns the other rows."""
    table = page.locator("#accuracies table").nth(number)
    sets = table.locator("thead button").all_text_contents()[1:]
    labels = table.locator("tbody th").evaluate_all(
        """names => names.map(name => [...name.querySelectorAll('code, .variant')]
        .map(part => part.textContent).join(' ').replaceAll(' ', '+'))"""
    )
    rows = dict(zip(labels, table.locator("tbody tr").evaluate_all(CELLS), strict=True))
    assert len(rows) == len(labels)
    shown = {
        (label, test_set): numbers_in(cell)
        for label, (_, *cells) in rows.items()
        for test_set, cell in zip(sets, cells, strict=True)
        if numbers_in(cell)
    }
    stored = statistic(folder, "accuracies", experiment)
    assert shown == {(row["label"], row["test_set"]): as_shown(row) for row in stored}
    return {label: row[0] for label, row in rows.items() if (label, sets[0]) not in shown}


def picked(page):
    return page.input_value("#first"), page.input_value("#second")


def check_the_picker(page, folder, experiment, pairs):
    """Pick each pair, and check all that is shown. Returns the signs of the intervals that it met.

    A sign is 0 if the interval holds zero, and None if there is no interval.
    """
    stored = statistic(folder, "accuracies", experiment)
    accuracies = {(row["test_set"], row["label"]): row for row in stored}
    differences = {}
    for row in statistic(folder, "comparisons", experiment):
        differences[row["test_set"], row["first"], row["second"]] = row, 1
        differences[row["test_set"], row["second"], row["first"]] = row, -1
    signs = set()
    for pair in pairs:
        page.select_option("#first", pair[0])
        page.select_option("#second", pair[1])
        names = [
            page.eval_on_selector(f"#{side}-name", "th => th.firstChild.data").strip(" †")
            for side in ("first", "second")
        ]
        rows = page.locator("#compare tbody tr").evaluate_all(CELLS)
        assert [row[0] for row in rows] == list(dict.fromkeys(row["test_set"] for row in stored))
        for test_set, first, second, shortcut, gap, words in rows:
            own = [accuracies[test_set, label] for label in pair]
            assert [numbers_in(first), numbers_in(second)] == list(map(as_shown, own))
            assert shortcut == f"{float(own[0]['shortcut']):.1f}"
            row, turned = differences[test_set, *pair]
            assert numbers_in(gap) == as_shown(row, turned)
            sign = None
            if row["low"]:
                sign = turned * ((float(row["low"]) > 0) - (float(row["high"]) < 0))
            assert ("no interval" in gap) == (sign is None)
            assert [words.startswith(f"{name} is") for name in names] == [sign == 1, sign == -1]
            signs.add(sign)
    return signs
