"""The user's cache of self-test results."""

from tabenc.core import cards
from tabenc.core.files import write_json


def test_the_pace_that_release_0_1_stored_is_read_under_todays_keys():
    pace = {"a_pass": 0.02, "a_token": 4e-6, "a_biased_pair": 1e-9, "precision": "bf16"}
    record = {"format": 1, "name": "A100", "time": 1.0, "fast_paths": {}, "pace": pace}
    write_json(cards._folder() / "0123456789abcdef.json", record)
    assert cards.last_tested()["pace"] == {
        "seconds_per_pass": 0.02,
        "seconds_per_token": 4e-6,
        "seconds_per_biased_pair": 1e-9,
        "precision": "bf16",
    }
