import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, make_classification

ROOT = Path(__file__).parents[2]
PENGUINS = ROOT / "examples" / "penguins.csv"
# `cargo xtask test` builds the command and says where it is.
COMMAND = os.environ.get("WIDEMARGIN", str(ROOT / "target" / "debug" / "widemargin"))


def call(*arguments, code=0, **options):
    words = [str(argument) for argument in arguments]
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == code, done.stderr
    return done


def run(*arguments, **options):
    return call(COMMAND, *arguments, **options)


def summary(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def blobs(rows=150, classes=3, columns=5, seed=0):
    X, y = make_classification(
        rows, columns, n_informative=4, n_redundant=0, n_classes=classes, random_state=seed
    )
    return np.round(X / 2, 4), y


def write(name, X, y):
    dump_svmlight_file(X, y, name, zero_based=False)
    return name


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A script's `&` starts the tests with SIGINT ignored, which their children inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
