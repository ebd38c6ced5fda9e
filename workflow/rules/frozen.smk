# A compute node parses the workflow again, perhaps days after its job was planned. It reads the
# copy of the plan and the library that was made then, and not today's edits.

import json
import os
import platform
import sys

# The start leaves the copy's paths in the environment, which its jobs inherit. A workflow may hold
# several studies as modules, each with its own name.
FROZEN = "TABENC_FROZEN_" + str(config.get("name", "")).encode().hex()
PROCESS = f"{platform.node()}/{os.getpid()}"
frozen = json.loads(os.environ.get(FROZEN, "null"))
if frozen and frozen["process"] != PROCESS:
    sys.path.insert(0, frozen["library"])
else:
    frozen = None
