"""What the Snakefile does before it names any job."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tabenc.config.load import DEFAULT, read_yaml
from tabenc.core.files import write_text
from tabenc.pipeline.plan import Plan

TRIGGER = Path(".snakemake/tabenc/config-data-or-code")  # its name is a dry run's "reason"


def start(config: dict[str, Any], files: Sequence[Path]) -> Plan:
    """Plan the study that Snakemake has read from `files`, or else from config.yaml."""
    for path in files or [DEFAULT]:
        if path.is_file():
            read_yaml(path)  # Snakemake's own reader lets a repeated key pass
    write_text(TRIGGER, f"{time.time_ns()}\n")
    return Plan.make(config, files[0] if files else DEFAULT)
