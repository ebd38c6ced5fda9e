"""Checks for the runner to run. Its process must be able to import them."""

import json
import os
import signal
import time


def reports_a_card(subject):
    return {"device": "cuda", "card": "Pretend 100"}


def passes(subject):
    return {}


def is_slower(subject):
    return {"faster": False}


def crashes(subject):
    os.kill(os.getpid(), signal.SIGKILL)


def hangs(subject):
    time.sleep(600)


def reads_the_file(subject):
    return {"so far": json.loads((subject.folder / "out.json").read_text())}


def reports_a_pace(subject):
    return {
        "pace": {
            "seconds_per_pass": 0.5,
            "seconds_per_token": 0,
            "seconds_per_biased_pair": 0,
            "precision": "bf16",
        }
    }
