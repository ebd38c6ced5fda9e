"""Whether this machine can compile C, which many compute nodes cannot."""

import os
import shutil
import sysconfig
from functools import cache
from pathlib import Path

NO_COMPILER = "this machine lacks a C compiler (gcc, clang or $CC) or Python's headers"


@cache
def has_c_compiler() -> bool:
    """Whether Triton, and so torch.compile, can build the module that launches its kernels."""
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    headers = Path(sysconfig.get_path("include"), "Python.h")
    return any(map(shutil.which, compilers)) and headers.is_file()
