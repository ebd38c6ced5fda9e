"""A stage must count every module that can change what it makes, or a stale result could stay."""

import grimp
import pytest

from tabenc.pipeline.code import STAGES, fingerprints, of_stage

# These find, check or copy things, or count through the values that they resolve to.
NEUTRAL = ("__init__", "config/", "core/", "plugins/")
NEUTRAL += ("data/datasets/download",)
SOURCES = ["synthetic", "file", "wikisql", "wtq"]
EARLIER = {"train": SOURCES}
for before, stage in zip(
    ["train", "evaluate", "score", "analyse", "figures"],
    ["evaluate", "score", "analyse", "figures", "report"],
    strict=True,
):
    EARLIER[stage] = [*EARLIER[before], before]


@pytest.fixture(scope="module")
def imports():
    """The files that each file imports."""
    graph = grimp.build_graph("tabenc", cache_dir=None, exclude_type_checking_imports=True)
    paths = {
        f"tabenc.{path}".removesuffix(".py").replace("/", ".").removesuffix(".__init__"): path
        for path in fingerprints()
        if path.endswith(".py")
    }
    return {
        path: {paths[other] for other in graph.find_modules_directly_imported_by(module)}
        for module, path in paths.items()
    }


@pytest.mark.parametrize("stage", EARLIER)
def test_what_a_stage_imports_is_counted(imports, stage):
    counted = {path for one in [*EARLIER[stage], stage] for path in of_stage(imports, one)}
    used = {path for own in of_stage(imports, stage) for path in imports[own]}
    assert used
    assert {path for path in used - counted if not path.startswith(NEUTRAL)} == set()


def test_every_path_of_a_stage_exists():
    files = fingerprints()
    for counted, excepted in STAGES.values():
        for start in (*counted, *excepted):
            assert any(path.startswith(start) for path in files), start
