"""A test example is leaked if its table and question also occur in training or validation."""

from dataclasses import replace

from tabenc.core.table import Example, Table
from tabenc.scoring.leaks import identities


def test_a_shuffle_hides_no_leak():
    one = Example("", Table(["a", "b"], [["1", "2"], ["3", "4"]]), "q", [])
    shuffled = replace(one, table=Table(["b", "a"], [["4", "3"], ["2", "1"]]))
    other = replace(one, table=Table(["a", "b"], [["2", "1"], ["3", "4"]]))
    first, second, third = identities([one, shuffled, other])
    assert first == second != third
