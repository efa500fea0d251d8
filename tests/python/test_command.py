"""The command among signals, pipes and limits. Its other tests are in crates/cli/tests."""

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

import pytest
from conftest import COMMAND, PENGUINS, blobs, run, summary, write


@pytest.fixture
def rows():
    return write("rows.svm", *blobs())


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


def test_tuning_takes_another_metric():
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
