"""With this folder on PATH and PYTHONPATH, a study's runs meet an offline node with a pretend GPU.

Each host that a run tries to reach is added to the file that NETWORK_LOG names.
"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path


def note(host):
    with Path(os.environ["NETWORK_LOG"]).open("a") as log:
        print(host, file=log)


if any(Path(word).name in ("train.py", "evaluate.py") for word in sys.orig_argv):
    from offline import no_network
    from pretend_gpu import pretend_gpu

    node = ExitStack()  # it is left open until the process ends
    node.enter_context(no_network(note))
    node.enter_context(pretend_gpu())
