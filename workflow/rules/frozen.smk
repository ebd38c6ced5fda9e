# A compute node parses the workflow again, perhaps days after its job was planned. It takes the
# plan, the library and the rules from the copy that was frozen then, whatever has been edited or
# installed since. So this file may meet the copy of an earlier release.

import json
import os
import platform
import sys
from pathlib import Path

# A start leaves the copy's paths in an environment variable, which its jobs inherit. A workflow may
# hold several studies as modules, so the variable is named after the study.
FROZEN = "TABENC_FROZEN_" + str(config.get("name", "")).encode().hex()
inherited = [name for name in os.environ if name.startswith("TABENC_FROZEN_")]
if not workflow.is_main_process and len(inherited) == 1:
    (FROZEN,) = inherited  # even if the study's name has been edited since

PROCESS = f"{platform.node()}/{os.getpid()}"
frozen = json.loads(os.environ.get(FROZEN, "null"))
if frozen and frozen["process"] == PROCESS:
    frozen = None

if frozen and Path(frozen["library"]).parent not in (Path(entry).parent for entry in sys.path):
    sys.path.insert(0, frozen["library"])
    # The study's Snakefile has imported the installed package, to find this workflow.
    for name in [name for name in sys.modules if name.partition(".")[0] == "tabenc"]:
        del sys.modules[name]
