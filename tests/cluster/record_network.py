"""Copied to a study as sitecustomize.py: a job notes each host that it looks up or connects to.

The test Slurm's jobs have no network. This also shows a library that tries, and hides its failure.
"""

import os
import sys
from pathlib import Path

RECORD = Path(__file__).with_name("network.log")


def note(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):  # not a socket's file
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    with RECORD.open("a") as record:
        print(host, file=record)


if "SLURM_JOB_ID" in os.environ:
    sys.addaudithook(note)
