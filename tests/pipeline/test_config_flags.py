"""tabenc's commands find the same study as Snakemake does, given the same flags."""

import pytest
import tiny
import yaml
from snakemake.cli import parse_config
from snakemake.settings.types import ConfigSettings
from typer.testing import CliRunner

from tabenc.cli import app
from tabenc.config.load import read_config


@pytest.mark.parametrize(
    "settings",
    [
        ["experiments={e: {sweep: {recipe.learning_rate: [2.0e-3, 0.10]}}}"],
        ["experiments={e: {sweep: {model.lowercase: [True, no]}}}", "experiments={f: {}}"],
        ["name=007", "title=Tables: a study: 2", "device='cpu'"],
        ["name=1e3", "title=", "wtq=no", "wikisql=True"],
    ],
)
def test_a_config_is_read_as_snakemake_reads_it(tmp_path, settings):
    files = [tmp_path / "first.yaml", tmp_path / "second.json"]
    files[0].write_text("experiments: {e: {seeds: [1], recipe: {learning_rate: 1e-3}}}")
    files[1].write_text('{"experiments": {"e": {"sweep": {"recipe.weight_decay": [2e-3]}}}}')
    expected = ConfigSettings(config=parse_config(settings), configfiles=files).overwrite_config
    assert read_config(files, settings) == expected


def test_one_flag_takes_several_files_or_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(tiny.config()))
    (tmp_path / "b.yaml").write_text("experiments: {a: {seeds: [3]}}")
    sweep = "experiments={a: {sweep: {recipe.learning_rate: [2.0e-3]}}}"
    flags = ["--configfile", "a.yaml", "b.yaml", "--config", "name=other", sweep, "--all"]
    run, summary = CliRunner().invoke(app, ["status", *flags]).output.splitlines()
    assert run.endswith("+learning_rate=2.0e-3/seed3")
    assert summary.startswith("other:")
