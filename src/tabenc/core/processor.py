"""What this machine's processor is."""

import re
from functools import cache
from pathlib import Path

WIDE = 256  # below this width, bf16 costs more in conversions than it saves


@cache
def described(field: str) -> str:
    """What Linux says of the processor, such as its `model name`. Empty on other systems."""
    info = Path("/proc/cpuinfo")
    found = re.search(rf"^{field}\s*: (.*)", info.read_text(), re.M) if info.exists() else None
    return found[1] if found else ""


def has_bfloat16() -> bool:
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(described("flags").split())
