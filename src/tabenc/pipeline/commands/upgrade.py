"""`tabenc upgrade`: put this release's workflow into an earlier one's folder, keeping edits."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import count
from pathlib import Path
from typing import NamedTuple

from tabenc.core.errors import TabencError
from tabenc.core.files import atomic, copy_file, read_record
from tabenc.pipeline.commands import template
from tabenc.pipeline.commands.template import line_hashes, lines_of

BEFORE_RECORDS = Path(__file__).with_name("written1.json")  # version 1 of `init` recorded nothing
STUDIES = ("config.yaml", "presets/")  # never changed: other settings would be other runs
RULES = ("Snakefile", "workflow/")  # these must fit the library, so in a clash ours wins


class Edit(NamedTuple):
    """The lines that take the place of those from `start` to `end`."""

    start: int
    end: int
    lines: list[bytes]


def upgrade(folder: Path) -> list[str]:
    """Bring the folder up to date, and return a line for each file that was dealt with."""
    if not ((folder / "Snakefile").is_file() and (folder / "workflow/rules").is_dir()):
        raise TabencError(f"{folder} has no Snakefile or no workflow/; name a `tabenc init` folder")
    record = folder / template.WRITTEN
    written = read_record(record if record.exists() else BEFORE_RECORDS, template.FORMAT)["files"]
    new = template.template_files()
    outcomes = {
        name: _upgrade_file(folder / name, name, written.get(name), new.get(name))
        for name in sorted(written | new)
    }
    template.record_template(folder)
    return [f"{name}: {outcome}" for name, outcome in outcomes.items() if outcome]


def _upgrade_file(path: Path, name: str, written: str | None, new: Path | None) -> str | None:
    if not path.exists():
        if new and (written is None or name.startswith(RULES)):
            copy_file(new, path)
            return "added"
        return None
    if name.startswith(STUDIES):
        return None
    base, theirs = (written or "").split(), lines_of(path)
    if new is None:
        if line_hashes(theirs) == base:
            path.unlink()
            return "removed"
        return f"is no longer used; your version is now {_put_aside(path, move=True)}"
    if theirs == lines_of(new) or line_hashes(lines_of(new)) == base:
        return None
    if line_hashes(theirs) == base:
        copy_file(new, path)
        return "updated"

    versions = (lines_of(new), theirs) if name.startswith(RULES) else (theirs, lines_of(new))
    merged, clashed = merge(base, *versions)
    outcome = "updated, with your edits"
    if clashed and name.startswith(RULES):
        outcome = f"updated, but not all your edits fit; take the rest from {_put_aside(path)}"
    elif clashed:
        outcome = f"your edits are kept where this release's differ; compare it with {new}"
    with atomic(path) as scratch:
        scratch.write_bytes(b"".join(line + b"\n" for line in merged))
    return outcome


def merge(base: list[str], first: list[bytes], second: list[bytes]) -> tuple[list[bytes], bool]:
    """The edits that two versions made to the lines hashed in `base`, and whether any clashed.

    Where both changed the same lines, those of `first` are taken.
    """
    edits = list(_edits(base, first))
    others = [edit for edit in _edits(base, second) if edit not in edits]
    fitting = [edit for edit in others if not any(_overlap(edit, other) for other in edits)]
    text = dict(zip(line_hashes(first), first, strict=True))
    merged, done = [], 0
    for edit in [*sorted(edits + fitting, key=lambda edit: edit[:2]), Edit(len(base), 0, [])]:
        merged += [text[line] for line in base[done : edit.start]] + edit.lines
        done = edit.end
    return merged, len(fitting) < len(others)


def _edits(base: list[str], lines: list[bytes]) -> Iterator[Edit]:
    matcher = SequenceMatcher(None, base, line_hashes(lines), autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            yield Edit(start, end, lines[new_start:new_end])


def _overlap(one: Edit, other: Edit) -> bool:
    """Whether they share a line, or both insert at one place."""
    return (one.start < other.end and other.start < one.end) or one[:2] == other[:2]


def _put_aside(path: Path, move: bool = False) -> str:
    """Keep the user's file under a name that is free, and return that name."""
    names = (f"{path.name}.yours{number if number > 1 else ''}" for number in count(1))
    kept = next(path.with_name(name) for name in names if not path.with_name(name).exists())
    copy_file(path, kept)
    if move:
        path.unlink()
    return kept.name
