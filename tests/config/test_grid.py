"""Which encodings a config selects."""

import pytest

from tabenc.config.grid import Grid


def test_the_formats_and_rpe_are_selected_only_when_they_are_named():
    def chosen(**given):
        return list(map(str, Grid(**given).select()))

    assert len(chosen()) == 120 and len(chosen(exclude="TMD")) == 120
    assert len(chosen(T=["T1", "tmd"])) == 2 * 4 * 8 and len(chosen(PE="RPE")) == 60
    assert chosen(include="TCSV-M1-RPE-B0-E0") == ["TCSV-M1-RPE-B0-E0"]
    assert chosen(include=["T0-M3-RPE", "T1-M1-B0"], B="B0", E="E0") == [
        *("T0-M3-RPE-B0-E0", "T1-M1-CPE-B0-E0", "T1-M1-TPE-B0-E0")
    ]
    with pytest.raises(ValueError, match="impossible"):
        chosen(names="TMD-M4-TPE-B0-E0")
