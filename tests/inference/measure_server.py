"""Print the replies a second at two concurrencies, from a mock that takes 200 ms for each."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
import openai  # noqa: F401 (its import is no part of a job's pace)
import tiny
from chat_server import serving


def replies_a_second(concurrency: int, examples: int) -> float:
    """Over the whole job that tests one run."""
    with serving(seconds=0.2) as server, TemporaryDirectory() as folder:
        experiment = {
            "encodings": {"T": "TMD"},
            "data": {"test": {"a": {"synthetic": "in_domain", "n": examples}}},
            "model": {"server": {"url": server.url, "name": "mock", "concurrency": concurrency}},
        }
        plan = tiny.plan(Path(folder), {"experiments": {"a": experiment}})
        (run,) = plan.study.runs()
        tiny.train(plan, run)
        began = time.monotonic()
        tiny.evaluate(plan, run)
        return len(server.answered) / (time.monotonic() - began)


if __name__ == "__main__":
    one, many = replies_a_second(1, 50), replies_a_second(16, 800)
    print(f"concurrency 1: {one:.1f} a second; 16: {many:.1f}; ratio {many / one:.1f}")
