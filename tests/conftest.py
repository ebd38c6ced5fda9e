import io
import logging
import os
import subprocess
import sys
import uuid
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in parallel
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("there is no GPU")


@pytest.fixture(autouse=True)
def no_card_has_been_tested(tmp_path_factory, monkeypatch):
    """The user's own self-tests must not change a test, nor a test their records."""
    from tabenc.core import cards

    folder = tmp_path_factory.getbasetemp() / f"cards-{uuid.uuid4().hex}"
    monkeypatch.setattr(cards, "_folder", lambda: folder)


@pytest.fixture
def no_c_compiler(monkeypatch):
    from tabenc.core.compiler import has_c_compiler

    monkeypatch.setenv("CC", "no-such-compiler")
    has_c_compiler.cache_clear()
    yield
    has_c_compiler.cache_clear()


@pytest.fixture(scope="session")
def public_data():
    """The folder of other people's data sets, which the project does not ship."""
    if not os.environ.get("TABENC_TEST_DATA"):
        pytest.skip("TABENC_TEST_DATA does not name the folder of public test data")
    return Path(os.environ["TABENC_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """The folder of a tiny Llama."""
    import decoders

    decoders.saved("llama", folder := tmp_path_factory.mktemp("llama"))
    return folder


@pytest.fixture(scope="session")
def tabenc():
    """Run the command as a user does; check that it succeeds, or fails without a traceback."""

    def run(*arguments, fails=False, cwd=None):
        command = [sys.executable, "-m", "tabenc", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
        assert (result.returncode != 0) == fails, result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def cli():
    """Like `tabenc`, but in this process, which saves the seconds that a command's imports take.

    Use `tabenc` for a command that loads extensions, which would stay loaded here.
    """
    from tabenc.cli import app
    from tabenc.core.errors import exit_on_error

    def run(*arguments, fails=False, cwd="."):
        out, err, status = io.StringIO(), io.StringIO(), 0
        log, handler = logging.getLogger("tabenc"), logging.StreamHandler(err)
        log.addHandler(handler)
        try:
            with chdir(cwd), redirect_stdout(out), redirect_stderr(err), exit_on_error():
                app(list(map(str, arguments)), prog_name="tabenc")
        except SystemExit as ended:
            status = ended.code
        finally:
            log.removeHandler(handler)
        if isinstance(status, str):  # Python would print it, and exit with 1
            print(status, file=err)
            status = 1
        assert bool(status) == fails, err.getvalue()
        return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())

    return run
