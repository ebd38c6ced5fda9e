"""A stage counts every module that can change what it makes, unless it is as released."""

import grimp
import pytest

from tabenc.core.files import read_json
from tabenc.pipeline.identity import code
from tabenc.pipeline.identity.code import NEUTRAL, PACKAGE, RELEASED, STAGES


@pytest.fixture(scope="module")
def imports():
    """The files that each file imports, as grimp finds them."""
    graph = grimp.build_graph("tabenc", cache_dir=None)
    files = (path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
    paths = {
        f"tabenc.{path}".removesuffix(".py").replace("/", ".").removesuffix(".__init__"): path
        for path in files
    }
    return {
        path: {paths[other] for other in graph.find_modules_directly_imported_by(module)}
        for module, path in paths.items()
    }


@pytest.fixture(scope="module")
def counted():
    return code._imported(PACKAGE)


@pytest.mark.parametrize("name", STAGES)
def test_what_a_stage_imports_is_counted(imports, counted, name):
    used = {path for own in counted[name] for path in imports.get(own, ())}
    assert used
    left_out = NEUTRAL + STAGES[name].skipped
    assert {path for path in used - set(counted[name]) if not path.startswith(left_out)} == set()


def test_every_path_of_a_stage_exists():
    for stage in STAGES.values():
        for path in (*stage.entries, *stage.skipped, *NEUTRAL):
            assert (PACKAGE / path).exists(), path


def test_the_released_fingerprints_are_of_this_code():
    remedy = "raise the stage's version if its numbers have changed; then run `make fingerprints`"
    assert read_json(RELEASED) == code.versioned_files(), remedy


def test_only_a_raised_version_changes_the_basis_of_released_code(monkeypatch):
    before = code.of_stages()
    monkeypatch.setitem(STAGES, "train", STAGES["train"]._replace(version=99))
    assert [name for name, found in code.of_stages().items() if found != before[name]] == ["train"]
