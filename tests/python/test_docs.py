"""The manual's examples run. Its Rust examples are doctests."""

import os
import re
import runpy
import shutil
from pathlib import Path

import pytest
from conftest import COMMAND, ROOT, call

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name
)
def test_a_pages_examples_run(page):
    shutil.copytree(ROOT / "examples", "examples")
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"}
    for script in blocks(page, "sh"):
        lines = script.replace("cargo run --release --", "widemargin").splitlines()
        # Installing, and this very test run, are tried by `cargo xtask release` and by CI.
        kept = [line for line in lines if not line.startswith(("cargo ", "pip "))]
        call("bash", "-euc", "\n".join(kept), env=environment)
    exec("\n".join(blocks(page, "python")), {"__name__": "example"})


def test_the_breast_cancer_example_matches_scikit_learn(capsys):
    runpy.run_path(str(ROOT / "examples" / "breast_cancer.py"), run_name="__main__")
    ours, theirs = re.findall(r"accuracy (\S+)", capsys.readouterr().out)
    assert ours == theirs
