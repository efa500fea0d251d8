"""The command, as a script sees it."""

import bz2
import gzip
import lzma
import os
import re
import resource
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import COMMAND, PENGUINS, blobs, run, summary, write


@pytest.fixture
def rows():
    return write("rows.svm", *blobs())


def test_train_evaluate_and_inspect_agree(rows):
    trained = summary("train", rows, "-o", "model.wm")
    assert trained["converged"] and trained["kkt_violation"] < 2e-3 and trained["seconds"] > 0
    assert summary("inspect", "model.wm")["support_vectors"] == trained["support_vectors"]
    header, *lines = run("predict", "model.wm", rows).stdout.split()
    accuracy = np.mean(np.array(lines, int) == blobs()[1])
    assert header == "prediction" and summary("evaluate", "model.wm", rows)["accuracy"] == accuracy


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_and_piped_data_give_the_same_model(rows, compress):
    Path("packed").write_bytes(compress(Path(rows).read_bytes()))
    run("train", rows)
    run("train", "-", "-o", "piped.wm", stdin=open("packed"))
    assert Path("piped.wm").read_bytes() == Path("rows.wm").read_bytes()
    Path("cut").write_bytes(Path("packed").read_bytes()[:-20])
    run("train", "cut", code=1)


def test_large_values_are_scaled_and_the_model_carries_the_step():
    X, y = blobs()
    write("raw.svm", X * [1, 1e4, 1, 1, 1] + 50, y)
    assert summary("train", "raw.svm", "-o", "model.wm")["scaling"] == "auto"
    run("train", "raw.svm", "--scale", "none", "-o", "plain.wm")
    scaled, plain = (
        summary("evaluate", name, "raw.svm")["accuracy"] for name in ("model.wm", "plain.wm")
    )
    assert scaled > plain + 0.15


@pytest.mark.parametrize(
    "text, options, cause",
    [
        ("", [], "empty"),
        ("1 1:1\n1 1:2\n", [], "only one class"),
        ("1 1:1\n0 1:inf\n", [], 'line 2: "1:inf"'),
        ("1 1:1\n0 1:2\n1 1:3\nl 1:1\n", [], 'line 4: the label "l"'),
        ("1 1:1\n0 1:2\n", ["-C", "-1"], "C = -1"),
        ("1 1:1\n0 1:2\n", ["--cv", "5"], "folds = 5"),
        ("1 1:1\n0 1:2\n", ["--model", "nu-svc", "--nu", "nan"], "nu = NaN"),
    ],
)
def test_bad_input_leaves_no_file(text, options, cause):
    Path("bad.svm").write_text(text)
    assert cause in run("train", "bad.svm", "-o", "model.wm", *options, code=1).stderr
    assert os.listdir() == ["bad.svm"]


def test_exit_codes_for_usage_and_for_not_converging(rows):
    run("train", rows, "--kernel", "cubic", code=2)
    assert not summary("train", rows, "--time-limit", "0", "-o", "model.wm", code=3)["converged"]
    assert "time limit" in summary("inspect", "model.wm")["status"]


def test_ctrl_c_leaves_nothing_behind(rows):
    run("train", rows)
    command = [COMMAND, "predict", "rows.wm", "-", "-o", "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        # A pipe holds far less than this, so the command is running once the write returns.
        process.stdin.write(Path(rows).read_bytes() * 200)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert sorted(os.listdir()) == ["rows.svm", "rows.wm"]


def test_a_failed_write_leaves_the_earlier_file_whole(rows):
    def limit(action):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, action)

    run("train", rows)
    earlier, again = Path("rows.wm").read_bytes(), ("update", "rows.wm", rows, "-o", "rows.wm")
    full = run(*again, code=1, preexec_fn=lambda: limit(signal.SIG_IGN), restore_signals=False)
    assert "cannot write" in full.stderr and len(os.listdir()) == 2
    run(*again, code=-signal.SIGXFSZ, preexec_fn=lambda: limit(signal.SIG_DFL))
    assert Path("rows.wm").read_bytes() == earlier
    assert "No space left" in run("predict", "rows.wm", rows, "-o", "/dev/full", code=1).stderr
    assert "cannot write absent/m.wm" in run("train", rows, "-o", "absent/m.wm", code=1).stderr


def test_a_closed_pipe_is_a_message(rows):
    run("train", rows)
    reader, writer = os.pipe()
    os.close(reader)
    command = [COMMAND, "predict", "rows.wm", rows]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "standard output" in done.stderr


def test_an_output_never_replaces_an_input(rows):
    os.link(rows, "alias")
    run("train", rows)
    for command in (["train", rows, "-o", "alias"], ["predict", "rows.wm", rows, "-o", "rows.wm"]):
        assert "would replace" in run(*command, code=1).stderr


def test_tuning_returns_a_grids_best_or_the_best_so_far(rows):
    tuning = summary("train", rows, "--tune", "-C", "0.1,10", "--gamma", "0.1,1,5")["tuning"]
    assert tuning["chosen"]["score"] == max(trial["score"] for trial in tuning["trials"])
    assert len(tuning["trials"]) == 6
    assert summary("train", rows, "--tune", "--time-limit", "0", code=3)["tuning"]["cut_short"]
    assert summary("train", PENGUINS, "--label", "sex", "--tune", "--metric", "auc")["cv_auc"] > 0.9


@pytest.mark.parametrize("label, charts", [("sex", 3), ("species", 3), ("body_mass_g", 3)])
def test_a_report_is_self_contained_and_escaped(label, charts):
    attack = "<script>&x"
    text = PENGUINS.read_text().replace("Adelie", attack).replace("female", attack)
    Path("table.csv").write_text(text.replace("bill_depth_mm", attack))
    others = "island,flipper_length_mm,year,sex,species,body_mass_g".split(",")
    ignored = ",".join(name for name in others if name != label)
    run("train", "table.csv", "--label", label, "--ignore", ignored, "--probability")
    run("report", "table.wm", "table.csv", "-o", "page.html")
    page = Path("page.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and not re.search("src=|href=", page)
    assert (
        len([ElementTree.fromstring(svg) for svg in re.findall("(?s)<svg.*?</svg>", page)])
        == charts
    )
