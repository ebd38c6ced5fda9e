import decoders
import pytest


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """The folder of a tiny Llama."""
    decoders.saved("llama", folder := tmp_path_factory.mktemp("llama"))
    return folder
