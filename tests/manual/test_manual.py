"""The README's and the examples' commands, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tree2code

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


def follow(page, folder):
    """What the page's commands print, leaving out those that install."""
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("out"))
    script = re.sub(r".*pip install.*\n", "", "".join(blocks(page, "sh")))
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=os.environ | path, capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stdout[-1500:] + done.stderr
    return done.stdout


def test_the_readme(tmp_path, loans):
    if not all(map(shutil.which, ("sqlite3", "make", "cc"))):
        pytest.skip("the README's commands need sqlite3, make and cc")
    printed = follow("README.md", tmp_path)
    assert set(blocks("README.md", "text")[0].splitlines()) <= set(printed.splitlines())
    model = tree2code.load(tmp_path / "out" / "model.json")
    assert f"mean probability {np.mean(model.predict_proba(pd.read_csv(loans))[:, 1]):.6f}\n" in printed
    assert re.search(r"median \d+ ns, p99 \d+ ns", printed)


def test_the_readmes_python():
    [code], names = blocks("README.md", "python"), {}
    exec(code, names)
    assert "model_predict_batch" in names["source"]


@pytest.mark.slow
def test_the_examples(tmp_path):
    printed = follow("examples/README.md", tmp_path)
    assert printed.count("Verified: all agree") == 2
    assert "rows are decided differently" in printed


@pytest.mark.parametrize(
    "page", ["README.md", "examples/README.md", *(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[#)]", (ROOT / page).read_text(encoding="utf-8"))
    assert [link for link in links if not ((ROOT / page).parent / link).exists()] == []
