"""tools/targets.py, mostly on made-up benchmarks: what is slow, or missing, must not pass."""

import json
import os
import runpy
from itertools import product

import backbones
import pandas as pd
import pytest
from tiny import ROOT

from tabenc.benchmark import decoding
from tabenc.benchmark.attention import benchmark_attention
from tabenc.benchmark.train import benchmark_training

main = runpy.run_path(str(ROOT / "tools/targets.py"))["main"]
SPEEDUPS = {"sdpa": 1, "flex": 7, "tabenc": 0.8, "tabenc-sparse": 30}
KERNELS = {"tabenc": "dense", "tabenc-sparse": "sparse"}


def timings():
    masks, lengths = [f"M{n}" for n in range(1, 7)], [2**n for n in range(7, 15)]
    rows = pd.DataFrame(
        product(SPEEDUPS, masks, lengths, ["forward", "backward"]),
        columns=["implementation", "mask", "tokens", "pass"],
    )
    names = rows["implementation"]
    rows = rows.assign(
        speedup=names.map(SPEEDUPS).astype(float), kernel=names.map(KERNELS), peak_mib=rows.tokens
    )
    rows = rows.assign(bias=False, dropout=0, heads=12, width=64, columns=8, batch_size=1)
    return rows.assign(median_ms=1 / rows["speedup"], hardware="made up")


@pytest.fixture
def judge(tmp_path, capsys):
    def run(rows, device="gpu", decode_ms=1.0, minutes=30, encodings=120):
        kind = "cpu" if device == "cpu" else "cuda"
        rows.assign(device=kind).to_csv(tmp_path / "attention.csv")
        step = {"implementation": "tabenc", "speedup": 9, "median_ms": 8, "decode_ms": decode_ms}
        step |= {"backbone": "facebook/bart-base", "batch_size": 8, "hardware": "made up"}
        step |= {"precision": "fp32", "speedup_over_tuned": 1.4}
        pd.DataFrame([step]).assign(device=kind).to_csv(tmp_path / "train.csv")
        scores = {"encoding": range(encodings), "test_set": "in_domain", "accuracy": 95}
        pd.DataFrame(scores).to_csv(tmp_path / "scores.csv")
        (tmp_path / "runs/a/b/c").mkdir(parents=True, exist_ok=True)
        (tmp_path / "runs/a/b/c/run.json").write_text(json.dumps({"planned": 0}))
        (tmp_path / "report.html").touch()
        os.utime(tmp_path / "report.html", (0, 60 * minutes))
        with pytest.raises(SystemExit) as ended:
            main(device, tmp_path, tmp_path)
        lines = capsys.readouterr().out.splitlines()[4:]
        unmet = [line for line in lines if not line.endswith(", met |")]
        assert ended.value.code == bool(unmet)
        return unmet

    return run


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_fast_benchmarks_meet_every_target(judge, device):
    assert judge(timings(), device) == []


@pytest.mark.parametrize(
    ("rows", "change", "expected"),
    [
        ("mask == 'M5' and tokens == 16384 and kernel == 'sparse'", {"speedup": 20}, "20×, MISSED"),
        ("mask == 'M2' and tokens == 2048 and speedup == 7", {"speedup": 60}, "0.5×, MISSED"),
        ("tokens == 128 and kernel == 'dense'", {"kernel": "sparse"}, "1.25×, MISSED"),
        ("mask == 'M4' and tokens == 4096", {"bias": True}, "not measured"),
        ("tokens == 128 and mask == 'M6'", {"tokens": 100}, "not measured"),
    ],
)
def test_one_slow_or_missing_case_fails_its_target(judge, rows, change, expected):
    table = timings()
    table.loc[table.eval(rows), list(change)] = list(change.values())
    (line,) = judge(table)
    assert expected in line


def test_another_devices_figures_do_not_count(judge, tmp_path):
    judge(timings(), "gpu")
    with pytest.raises(SystemExit, match="whose device column is cpu"):
        main("cpu", tmp_path)


def test_a_slow_backward_pass_counts_with_its_forward_pass(judge):
    def with_backward(speedup):
        table = timings()
        short = table.eval("tokens == 128 and kernel == 'dense'")
        speedups = table["pass"][short].map({"forward": 2, "backward": speedup})
        table.loc[short, "kernel"] = "sparse"
        table.loc[short, "speedup"], table.loc[short, "median_ms"] = speedups, 1 / speedups
        return judge(table)

    assert with_backward(0.8) == []
    assert "1.25×, MISSED" in with_backward(0.5)[0]  # (0.5 + 2) ms against (1 + 1) ms


def test_slow_inference_misses_however_fast_training_is(judge):
    slow = timings().query("tokens == 1024 and kernel == 'dense' and `pass` == 'forward'")
    slow = slow.assign(**{"pass": "inference"}, kernel="sparse")
    training = timings().replace({"kernel": {"dense": "sparse"}, "speedup": {0.8: 40}})
    (line,) = judge(pd.concat([training, slow]), "cpu")
    assert "1.25×, MISSED" in line


def test_the_share_of_decoding_and_the_time_of_the_preset(judge):
    # 16 validations of 1,000 examples, 12,000 test examples, and 80,000 steps of 8 ms.
    share = 100 * 28_000 * 5 / (28_000 * 5 + 80_000 * 8)
    decoding, preset = judge(timings(), decode_ms=5, minutes=75)
    assert f"{share:.1f}%, MISSED" in decoding and "75 min, MISSED" in preset
    (preset,) = judge(timings(), encodings=60)
    assert "not measured" in preset


def test_real_benchmarks_of_other_work_meet_no_target(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(decoding, "EXAMPLES", 2)
    backbones.saved("bart", tmp_path)
    rows = {
        "attention": benchmark_attention(["M3"], [64], heads=1, width=8, device_name="cpu"),
        "train": benchmark_training(str(tmp_path), 1, "TAPAS", 1, "cpu"),
    }
    for subject, found in rows.items():
        pd.DataFrame(found).to_csv(tmp_path / f"{subject}.csv")
    with pytest.raises(SystemExit, match="1"):
        main("cpu", tmp_path)
    assert capsys.readouterr().out.count("| not measured |") == 8
